//! Robust fitting by random sample consensus.
