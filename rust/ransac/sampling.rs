//! Which rows each trial draws.
//!
//! With a ranking, sampling is progressive (after Chum and Matas, 2005): the best `N / 2^k` rows
//! are the rungs of a ladder, and the trials climb it again and again. Every other trial draws from
//! all rows, so a useless ranking at most doubles the work.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::inliers::Inliers;
use super::outcome::Options;
use crate::rng::Rng;
use crate::{Result, ensure};

pub struct Sampler {
    pub sample_size: usize,
    /// The rows on each rung, from the fewest to all.
    pub rungs: Vec<usize>,
    /// The rows, ordered so that each rung comes first.
    ranking: Option<Vec<u32>>,
}

impl Sampler {
    pub fn uniform(rows: usize, sample_size: usize) -> Self {
        Self { sample_size, rungs: vec![rows], ranking: None }
    }

    /// Draws places in the list of `rows`, and is progressive if the options rank them.
    pub fn among(rows: &[u32], sample_size: usize, options: &Options) -> Self {
        let Some(quality) = options.quality else { return Self::uniform(rows.len(), sample_size) };
        // A random second key keeps ties from falling in the data's order.
        let mut rng = Rng::stream(options.seed, u64::MAX);
        let key = |(&row, place)| (quality[row as usize], rng.bits() as u32, place);
        let mut keys: Vec<(f64, u32, u32)> = rows.iter().zip(0..).map(key).collect();
        let mut rungs = vec![keys.len()];
        while rungs[0] / 2 >= 2 * sample_size {
            let half = rungs[0] / 2;
            keys[..rungs[0]]
                .select_nth_unstable_by(half, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            rungs.insert(0, half);
        }
        Self { sample_size, rungs, ranking: Some(keys.into_iter().map(|key| key.2).collect()) }
    }

    #[inline]
    pub fn rung(&self, trial: usize) -> usize {
        let all = self.rungs.len() - 1;
        if all == 0 || trial % 2 == 1 { all } else { trial / 2 % all }
    }

    /// One trial in this many draws from the rung.
    pub fn period(&self, rung: usize) -> usize {
        match self.rungs.len() - 1 {
            0 => 1,
            all if rung == all => 2,
            all => 2 * all,
        }
    }

    /// How many of the inliers are on the rung.
    pub fn count(&self, rung: usize, inliers: &Inliers) -> usize {
        let ranked = self.ranking.iter().flat_map(|ranking| &ranking[..self.rungs[rung]]);
        ranked.filter(|&&row| inliers.contains(row)).count()
    }

    /// The distinct rows of each trial, one trial after another.
    pub fn draw(&self, trials: Range<usize>, rng: &mut Rng) -> Vec<u32> {
        let mut samples = vec![0; trials.len() * self.sample_size];
        // A constant size unrolls the loops, which halves the cost of a cheap model's trial.
        match self.sample_size {
            2 => self.fill(&mut samples, 2, trials, rng),
            3 => self.fill(&mut samples, 3, trials, rng),
            4 => self.fill(&mut samples, 4, trials, rng),
            7 => self.fill(&mut samples, 7, trials, rng),
            size => self.fill(&mut samples, size, trials, rng),
        }
        if let Some(ranking) = &self.ranking {
            samples.iter_mut().for_each(|row| *row = ranking[*row as usize]);
        }
        samples
    }

    /// A Fisher-Yates shuffle without the array: draw `i` is among the rows left, and a place that
    /// an earlier draw has emptied holds what was then the last of them.
    #[inline(always)]
    fn fill(&self, samples: &mut [u32], size: usize, trials: Range<usize>, rng: &mut Rng) {
        let mut local = rng.clone();
        for (trial, sample) in trials.zip(samples.chunks_exact_mut(size)) {
            let rows = self.rungs[self.rung(trial)] as u32;
            for i in (0..size).step_by(2) {
                let (first, second) = local.two_below(rows - i as u32, rows - i as u32 - 1);
                sample[i] = first;
                if i + 1 < size {
                    sample[i + 1] = second;
                }
            }
            for i in (1..size).rev() {
                sample[i] = (0..i).rev().fold(sample[i], |row, j| {
                    select_unpredictable(row == sample[j], rows - 1 - j as u32, row)
                });
            }
        }
        *rng = local;
    }
}

/// The rows on which the search runs, in random order. Of a large data set that is a part, enough
/// for the weakest structure that the cap could find to have some dozens of rows in it.
pub fn working_rows(rows: usize, sample_size: usize, options: &Options, rng: &mut Rng) -> Vec<u32> {
    let weakest = (5.0 / options.max_trials as f64).powf(1.0 / sample_size as f64);
    let enough = ((64.0 / weakest) as usize).max(4096).max(64 * sample_size);
    shuffled(rows, if options.quality.is_some() || rows < 2 * enough { rows } else { enough }, rng)
}

/// `count` distinct rows in random order, one from each of `count` equal runs of the rows.
pub fn shuffled(rows: usize, count: usize, rng: &mut Rng) -> Vec<u32> {
    let mut picks: Vec<u32> = (0..count as u32).collect();
    if count < rows {
        let run = rows as f64 / count as f64;
        let mut start = 0;
        for (i, pick) in picks.iter_mut().enumerate() {
            let end = (((i + 1) as f64 * run + 0.5) as usize).min(rows);
            *pick = (start + rng.below(end - start)) as u32;
            start = end;
        }
    }
    rng.shuffle(&mut picks);
    picks
}

pub fn check_quality(quality: &[f64], rows: usize) -> Result<()> {
    let found = quality.len();
    ensure!(found == rows, "quality has {found} values for {rows} rows; give one a row");
    ensure!(
        !quality.iter().any(|value| value.is_nan()),
        "quality holds NaN; give a number for every row"
    );
    Ok(())
}
