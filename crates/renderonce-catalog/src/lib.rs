//! renderonce-catalog
