//! Sets of rows, a bit for each.

use super::table::BLOCK;
use crate::dispatch;

#[derive(Clone, Default)]
pub struct Inliers(pub Vec<u16>);

impl Inliers {
    pub fn of<T>(values: &[T], is_inlier: impl Fn(&T) -> bool) -> Self {
        let mut inliers = vec![0; values.len().div_ceil(BLOCK)];
        let (blocks, rest) = values.as_chunks::<BLOCK>();
        let pack = |values: &[T]| {
            (0..values.len()).fold(0, |bits, i| bits | u16::from(is_inlier(&values[i])) << i)
        };
        dispatch!(_ => inliers.iter_mut().zip(blocks).for_each(|(bits, block)| *bits = pack(block)));
        inliers[blocks.len()..].fill(pack(rest));
        Self(inliers)
    }

    pub fn contains(&self, row: u32) -> bool {
        self.0[row as usize / BLOCK] >> (row as usize % BLOCK) & 1 == 1
    }

    pub fn insert(&mut self, row: u32) {
        self.0[row as usize / BLOCK] |= 1 << (row as usize % BLOCK);
    }

    pub fn count(&self) -> usize {
        self.shared(self)
    }

    /// The first `limit` rows.
    pub fn rows(&self, limit: usize) -> Vec<u32> {
        let mut rows = Vec::with_capacity(limit.min(self.0.len() * BLOCK) + BLOCK);
        for (block, &bits) in self.0.iter().enumerate() {
            rows.extend(set_bits(bits).map(|lane| (block * BLOCK + lane) as u32));
            if rows.len() >= limit {
                break;
            }
        }
        rows.truncate(limit);
        rows
    }

    /// How many rows the two sets share.
    pub fn shared(&self, other: &Self) -> usize {
        dispatch!(_ => self.0.iter().zip(&other.0).map(|(a, b)| (a & b).count_ones()).sum::<u32>() as usize)
    }

    /// The other rows, and some padding.
    pub fn complement(&self) -> Self {
        Self(self.0.iter().map(|bits| !bits).collect())
    }

    pub fn include(&mut self, other: &Self) {
        self.0.resize(other.0.len(), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, bits)| *own |= bits);
    }
}

#[inline(always)]
pub fn set_bits(mut bits: u16) -> impl Iterator<Item = usize> {
    (0..bits.count_ones()).map(move |_| {
        let lowest = bits.trailing_zeros();
        bits &= bits - 1;
        lowest as usize
    })
}
