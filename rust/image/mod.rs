//! Sampling, pyramids and gradients of images.
