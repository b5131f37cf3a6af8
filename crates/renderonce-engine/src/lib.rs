//! renderonce-engine
