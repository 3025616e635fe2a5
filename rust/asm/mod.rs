//! Fitting shapes to images.
