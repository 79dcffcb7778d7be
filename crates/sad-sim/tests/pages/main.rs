//! The sources of pages: page graphs, HAR files and the generator.

mod files;
mod generator;
mod har;
mod support;
