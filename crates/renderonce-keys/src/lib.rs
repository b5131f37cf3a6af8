//! renderonce-keys
