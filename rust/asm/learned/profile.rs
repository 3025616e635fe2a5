//! The search by grey-level profiles (Cootes, Taylor and Lanitis, 1994), from coarse to fine.
//!
//! Each landmark slides a window along its normal to where the slopes look most as they did in
//! training. It does the same along its tangent, which counts as far as training shows it to help:
//! much at a corner or a crossing, and not at all on a plain edge.

use fearless_simd::f32x16;
use nalgebra::{SMatrix, SVector};
use ndarray::Array2;

use super::examples::{Example, Trial};
use super::matrix::Table;
use super::prior::{Prior, Proposal};
use super::record::recorded;
use super::search::Search;
use crate::asm::{Neighbours, Point};
use crate::image::{LANES, Lanes, Sampler};
use crate::rng::Rng;
use crate::simd::*;
use crate::{Result, Runtime, dispatch, ensure};

/// Slopes in a window.
const WINDOW: usize = 12;
/// Samples by which a window slides each way.
const REACH: usize = 3;
const PLACES: usize = 2 * REACH + 1;
const SLOPES: usize = WINDOW + 2 * REACH;
/// A landmark's mean window, and then the lower triangle of its whitening matrix by rows.
const MODEL: usize = WINDOW + WINDOW * (WINDOW + 1) / 2;
/// The directions searched, as factors on the normal.
const TURNS: [Point; 2] = [Point::ONE, Point::I];

/// The slopes along a line through each of 16 landmarks.
type Line = [Lanes; SLOPES];

pub struct Profiles {
    neighbours: Vec<[usize; 2]>,
    levels: Vec<Level>,
}
recorded!(Profiles { neighbours, levels });

struct Level {
    /// The distance between samples, as a share of the diagonal.
    spacing: f64,
    /// The slope below which a window counts as flat, relative to the contrast around the shape.
    floor: f64,
    /// The windows along the normals, and along the tangents.
    windows: Vec<Table>,
    /// For each landmark, the inverse variance of the place found in those two directions.
    precisions: Array2<f32>,
    modes: usize,
    rounds: usize,
    /// Steps of the prior's solver in each round.
    steps: usize,
}
recorded!(Level { spacing, floor, windows, precisions, modes, rounds, steps });

pub fn spacings() -> Vec<f64> {
    [40.0, 20.0, 10.0, 5.0, 2.8].iter().map(|spacing| spacing / 1000.0).collect()
}

impl Profiles {
    pub fn learn(
        examples: &[Example],
        prior: &Prior,
        neighbours: Neighbours,
        pixel: f64,
        rng: &mut Rng,
        runtime: &Runtime,
    ) -> Result<Self> {
        let count = examples.len().max(96);
        let trials = Trial::draw(examples, count, 0.03, rng);
        let modes = vec![16.0, 32.0, 48.0, 96.0, 96.0];
        let plan: Vec<_> = spacings().into_iter().zip(modes).collect();
        let levels =
            runtime.map(plan, (count * prior.mean.len()) as f64 * 200.0, |(spacing, modes)| {
                let spacing = spacing.max(0.5 * pixel).min(0.1);
                Level::learn(spacing, modes as usize, &trials, prior, &neighbours.0, runtime)
            })?;
        Ok(Self { neighbours: neighbours.0, levels })
    }

    pub fn check(&self, prior: &Prior) -> Result<()> {
        let landmarks = prior.mean.len();
        let sound = |level: &Level| {
            level.windows.len() == TURNS.len()
                && level.windows.iter().all(|table| table.holds(landmarks, MODEL))
                && level.precisions.dim() == (landmarks, TURNS.len())
                && level.rounds.max(level.steps) <= 1000
                && level.modes > 0
        };
        let linked = self.neighbours.len() == landmarks
            && self.neighbours.as_flattened().iter().all(|&landmark| landmark < landmarks);
        ensure!(linked && self.levels.iter().all(sound), "the parts of the profiles do not agree");
        Ok(())
    }

    pub fn run(&self, search: &mut Search) {
        for level in &self.levels {
            for _ in 0..level.rounds {
                level.round(search, &Neighbours::normals_by(&self.neighbours, &search.shape));
                if search.last_move < 0.25 * level.spacing {
                    break;
                }
            }
        }
    }
}

impl Level {
    fn learn(
        spacing: f64,
        modes: usize,
        trials: &[Trial],
        prior: &Prior,
        neighbours: &[[usize; 2]],
        runtime: &Runtime,
    ) -> Result<Self> {
        let landmarks = prior.mean.len();
        let mut level = Self {
            spacing,
            floor: 0.003,
            windows: Vec::new(),
            precisions: Array2::zeros((landmarks, TURNS.len())),
            modes,
            rounds: 5,
            steps: 5,
        };
        for (direction, turn) in TURNS.into_iter().enumerate() {
            let (mut lines, mut usable) = (Vec::new(), Vec::new());
            for trial in trials {
                runtime.check()?;
                // In a search, a line misses its landmark sideways and is a little askew.
                let (mut search, mut rng) = (trial.solved(prior), trial.rng.clone());
                let mut axes = Neighbours::normals_by(neighbours, &search.shape);
                for (point, axis) in search.shape.iter_mut().zip(&mut axes) {
                    *point += *axis * turn * Point::I * (1.0 * spacing * rng.between(-1.0, 1.0));
                    *axis *= Point::new(1.0, 0.15 * rng.between(-1.0, 1.0));
                }
                let (own_lines, mut inside) = level.lines(&search, &axes, turn);
                inside
                    .iter_mut()
                    .zip(&trial.example.marked)
                    .for_each(|(inside, marked)| *inside &= marked);
                lines.push(own_lines);
                usable.push(inside);
            }
            let models = runtime.map(0..landmarks, 50.0 * trials.len() as f64, |landmark| {
                let seen = lines.iter().zip(&usable).filter(|(_, usable)| usable[landmark]);
                let window = |(lines, _): (&Vec<Line>, _)| {
                    let slopes = &lines[landmark / LANES][REACH..];
                    let window =
                        SVector::<f32, WINDOW>::from_fn(|i, _| slopes[i][landmark % LANES]);
                    window / (window.abs().sum() + level.floor as f32 * WINDOW as f32)
                };
                Ok(window_model(&seen.map(window).collect::<Vec<_>>()))
            })?;
            level.windows.push(Table::new(&models));

            // The variance of a blind guess, which also stands in for one more trial.
            let blind = (REACH * (REACH + 1)) as f32 / 3.0;
            let mut squares = vec![(blind, 1.0); landmarks];
            for (lines, usable) in lines.iter().zip(&usable) {
                runtime.check()?;
                let found = level.best_places(direction, lines).into_iter().zip(usable);
                for ((sum, count), (place, _)) in
                    squares.iter_mut().zip(found).filter(|(_, (_, usable))| **usable)
                {
                    (*sum, *count) = (*sum + place * place, *count + 1.0);
                }
            }
            let floor = 0.5;
            let precision = |(sum, count): (f32, f32)| {
                let gain = (sum / count + floor).recip() - 1.0 * (blind + floor).recip();
                gain.max(0.0) * 1.0 / (spacing * spacing) as f32
            };
            let precisions: ndarray::Array1<f32> = squares.into_iter().map(precision).collect();
            level.precisions.column_mut(direction).assign(&precisions);
        }
        Ok(level)
    }

    fn round(&self, search: &mut Search, normals: &[Point]) {
        let damping = (0.05 / (self.spacing * self.spacing)) as f32;
        let stay = |&point| Proposal { point, precision: [damping, 0.0, damping] };
        let mut proposals: Vec<_> = search.shape.iter().map(stay).collect();
        for (direction, turn) in TURNS.into_iter().enumerate() {
            let (lines, inside) = self.lines(search, normals, turn);
            let places = self.best_places(direction, &lines);
            for (landmark, proposal) in proposals.iter_mut().enumerate().filter(|(k, _)| inside[*k])
            {
                let (place, axis) = (places[landmark], normals[landmark] * turn);
                // Cauchy's weight: a far proposal is more often a wrong one.
                let weight = self.precisions[[landmark, direction]] / (1.0 + 0.25 * place * place);
                proposal.point +=
                    axis * (f64::from(place * weight / (weight + damping)) * self.spacing);
                let (x, y) = (axis.re as f32, axis.im as f32);
                let [xx, xy, yy] = &mut proposal.precision;
                (*xx, *xy, *yy) =
                    (*xx + weight * x * x, *xy + weight * x * y, *yy + weight * y * y);
            }
        }
        let reach = |normal: &Point| normal * (REACH as f64 * self.spacing);
        let reach: Vec<_> = normals.iter().map(reach).collect();
        search.follow(&proposals, &reach, self.modes, self.steps);
    }

    /// The lines along `normals * turn`, and whether each landmark lies on the image.
    fn lines(&self, search: &Search, normals: &[Point], turn: Point) -> (Vec<Line>, Vec<bool>) {
        let Search { view, frame, shape, .. } = search;
        let step = frame.factor * turn * self.spacing;
        let site = |(&point, normal)| view.site(frame.apply(point), step * normal);
        let sites: Vec<_> = shape.iter().zip(normals).map(site).collect();
        let mut lines = vec![[[0.0; LANES]; SLOPES]; sites.len().div_ceil(LANES)];
        dispatch!(simd => {
            let mut sampler = Sampler::new(simd, view.pyramid.layer(frame.scale() * self.spacing));
            let mut levels = [f32x16::splat(simd, 0.0); SLOPES + 1];
            for (sites, line) in sites.chunks(LANES).zip(&mut lines) {
                let ends = sites.iter().map(|site| site.centre - site.right * (SLOPES as f64 / 2.0));
                let (start, step) = (sampler.positions(ends), sampler.moves(sites.iter().map(|site| site.right)));
                sampler.line(start, step, &mut levels);
                for (i, slope) in line.iter_mut().enumerate() {
                    (levels[i + 1] - levels[i]).store_array(slope);
                }
            }
        });
        (lines, sites.iter().map(|site| view.pyramid.covers(site.centre)).collect())
    }

    /// For each landmark, where its window matches best, in samples from the line's middle.
    fn best_places(&self, direction: usize, lines: &[Line]) -> Vec<f32> {
        let mut places = Vec::with_capacity(lines.len() * LANES);
        dispatch!(simd => for (model, line) in self.windows[direction].groups().zip(lines) {
            let mut costs = [f32x16::splat(simd, 0.0); PLACES];
            for (place, cost) in costs.iter_mut().enumerate() {
                *cost = mahalanobis(simd, &line[place..][..WINDOW], &model[..MODEL], self.floor as f32);
            }
            places.extend(lowest(simd, &costs).to_array());
        });
        places
    }
}

/// The mean of the windows, and the inverse Cholesky factor of their shrunken covariance.
fn window_model(windows: &[SVector<f32, WINDOW>]) -> Vec<f32> {
    let share = (windows.len().max(1) as f32).recip();
    let mean = windows.iter().sum::<SVector<f32, WINDOW>>() * share;
    let mut covariance = SMatrix::<f32, WINDOW, WINDOW>::zeros();
    for window in windows {
        covariance += (window - mean) * ((window - mean) * share).transpose();
    }
    let ridge = 0.1 * covariance.trace() / WINDOW as f32 + 1e-7;
    let factor = (covariance + SMatrix::from_diagonal_element(ridge)).cholesky();
    let whitening = factor.and_then(|factor| {
        factor.l().solve_lower_triangular(&SMatrix::<f32, WINDOW, WINDOW>::identity())
    });
    let whitening = whitening.unwrap_or_else(SMatrix::identity);
    let triangle =
        (0..WINDOW).flat_map(|row| (0..=row).map(move |column| whitening[(row, column)]));
    mean.iter().copied().chain(triangle).collect()
}

/// The squared distance of a window, scaled to a sum of 1, from its model.
#[inline(always)]
fn mahalanobis<S: Simd>(simd: S, slopes: &[Lanes], model: &[Lanes], floor: f32) -> f32x16<S> {
    let mut gaps = [f32x16::splat(simd, 0.0); WINDOW];
    let mut total = f32x16::splat(simd, floor * WINDOW as f32);
    for i in 0..WINDOW {
        gaps[i] = f32x16::load_array_ref(simd, &slopes[i]);
        total += gaps[i].abs();
    }
    let share = total.recip();
    for i in 0..WINDOW {
        gaps[i] = gaps[i].mul_sub(share, f32x16::load_array_ref(simd, &model[i]));
    }
    let mut distance = f32x16::splat(simd, 0.0);
    for row in 0..WINDOW {
        let mut white = f32x16::splat(simd, 0.0);
        for column in 0..WINDOW {
            if column <= row {
                let entry = &model[WINDOW + row * (row + 1) / 2 + column];
                white = gaps[column].mul_add(f32x16::load_array_ref(simd, entry), white);
            }
        }
        distance = white.mul_add(white, distance);
    }
    distance
}

/// The place of the lowest cost, refined by a parabola. On a tie with the middle, that wins.
#[inline(always)]
fn lowest<S: Simd>(simd: S, costs: &[f32x16<S>; PLACES]) -> f32x16<S> {
    let (mut least, mut best) = (f32x16::splat(simd, f32::INFINITY), f32x16::splat(simd, 0.0));
    for rank in 0..PLACES {
        let place = if rank % 2 == 0 { REACH + rank / 2 } else { REACH - rank.div_ceil(2) };
        let mut found = f32x16::splat(simd, place as f32 - REACH as f32);
        if (1..PLACES - 1).contains(&place) {
            let (before, after) =
                (costs[place - 1] - costs[place], costs[place + 1] - costs[place]);
            found += (before - after) * 0.5 / (before + after + 1e-6);
        }
        best = costs[place].simd_lt(least).select(found, best);
        least = least.min(costs[place]);
    }
    best.max(-(REACH as f32)).min(REACH as f32)
}
