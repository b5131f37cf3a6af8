//! renderonce-sume
