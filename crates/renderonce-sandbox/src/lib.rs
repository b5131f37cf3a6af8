//! renderonce-sandbox
