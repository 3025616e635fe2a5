//! Alignment and shape models.
