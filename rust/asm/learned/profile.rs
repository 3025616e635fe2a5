//! The search by grey-level profiles (Cootes, Taylor and Lanitis, 1994), from coarse to fine.
//!
//! Each landmark slides a window along its normal to where the slopes look most as they did in
//! training. It does the same along its tangent, which counts as far as training shows it to help:
//! much at a corner or a crossing, and not at all on a plain edge.

use fearless_simd::f32x16;
use ndarray::Array2;

use super::examples::Trial;
use super::matrix::Table;
use super::prior::{Prior, Proposal};
use super::record::recorded;
use super::search::Search;
use super::window::{self, Line, MODEL, REACH, SLOPES};
use crate::asm::{Neighbours, Point};
use crate::image::{LANES, Sampler};
use crate::simd::*;
use crate::{Result, Runtime, dispatch, ensure};

/// From coarse to fine: the spacing of the samples, and how many modes of the shape may move.
const LEVELS: [(f64, usize); 5] = [(0.044, 8), (0.026, 16), (0.014, 32), (0.0075, 48), (0.004, 64)];
/// The directions searched, as factors on the normal.
const TURNS: [Point; 2] = [Point::ONE, Point::I];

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
    /// The precision with which each landmark holds on to where it is.
    damping: f64,
    /// The mean move below which the level is done.
    rest: f64,
    modes: usize,
    rounds: usize,
    /// Steps of the prior's solver in each round.
    steps: usize,
}
recorded!(Level { spacing, floor, windows, precisions, damping, rest, modes, rounds, steps });

impl Profiles {
    pub fn learn(
        trials: &[Trial],
        prior: &Prior,
        neighbours: Neighbours,
        pixel: f64,
        runtime: &Runtime,
    ) -> Result<Self> {
        let cost = (trials.len() * prior.mean.len()) as f64 * 200.0;
        let levels = runtime.map(LEVELS, cost, |(spacing, modes)| {
            let spacing = spacing.max(0.5 * pixel).min(0.1);
            Level::learn(spacing, modes, trials, prior, &neighbours.0, runtime)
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
                if search.last_move < level.rest {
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
            damping: 0.08 / (spacing * spacing),
            rest: 0.42 * spacing,
            modes,
            rounds: 3,
            steps: 3,
        };
        for (direction, turn) in TURNS.into_iter().enumerate() {
            let seen = runtime.map(trials, 50.0 * landmarks as f64, |trial| {
                // In a search, a line misses its landmark sideways and is a little askew.
                let (mut search, mut rng) = (trial.solved(prior), trial.rng.clone());
                let mut axes = Neighbours::normals_by(neighbours, &search.shape);
                for (point, axis) in search.shape.iter_mut().zip(&mut axes) {
                    *point += *axis * turn * Point::I * rng.between(-spacing, spacing);
                    *axis *= Point::new(1.0, rng.between(-0.15, 0.15));
                }
                let ([lines], mut usable) = level.lines(&search, &axes, [turn]);
                usable.iter_mut().zip(&trial.example.marked).for_each(|(a, b)| *a &= b);
                Ok((lines, usable))
            })?;
            let models = runtime.map(0..landmarks, 50.0 * trials.len() as f64, |k| {
                let lines =
                    seen.iter().filter(|(_, usable)| usable[k]).map(|(lines, _)| &lines[k / LANES]);
                Ok(window::learn(lines, k % LANES, level.floor as f32))
            })?;
            level.windows.push(Table::new(&models));

            // A blind guess stands in for one more trial, and only what beats it counts.
            let blind = (REACH * (REACH + 1)) as f32 / 3.0;
            let mut squares = vec![(blind, 1.0); landmarks];
            for (lines, usable) in &seen {
                runtime.check()?;
                let places = level.best_places(direction, lines);
                for k in (0..landmarks).filter(|&k| usable[k]) {
                    squares[k] = (squares[k].0 + places[k] * places[k], squares[k].1 + 1.0);
                }
            }
            let precision = |variance: f32| 1.6 / (variance + 0.5) / (spacing * spacing) as f32;
            for (k, (sum, count)) in squares.into_iter().enumerate() {
                level.precisions[[k, direction]] =
                    (precision(sum / count) - precision(blind)).max(0.0);
            }
        }
        Ok(level)
    }

    fn round(&self, search: &mut Search, normals: &[Point]) {
        let (lines, inside) = self.lines(search, normals, TURNS);
        let places = [0, 1].map(|direction| self.best_places(direction, &lines[direction]));
        let precisions = self.precisions.as_slice().expect("in standard order").as_chunks::<2>().0;
        let damping = self.damping as f32;
        let propose = |k: usize| {
            let [(across, across_weight), (along, along_weight)] = [0, 1].map(|direction| {
                // Cauchy's weight: a far proposal is more often a wrong one.
                let place = places[direction][k];
                let weight =
                    f32::from(inside[k]) * precisions[k][direction] / (1.0 + place * place);
                (f64::from(place * weight / (weight + damping)), weight + damping)
            });
            let (x, y, extra) =
                (normals[k].re as f32, normals[k].im as f32, across_weight - along_weight);
            Proposal {
                point: search.shape[k] + normals[k] * Point::new(across, along) * self.spacing,
                precision: [
                    along_weight + extra * x * x,
                    extra * x * y,
                    along_weight + extra * y * y,
                ],
            }
        };
        let proposals: Vec<_> = (0..normals.len()).map(propose).collect();
        let reach = normals.iter().map(|normal| normal * (REACH as f64 * self.spacing));
        search.follow(&proposals, reach, self.modes, self.steps);
    }

    /// The lines along `normals` times each turn, and whether each landmark lies on the image.
    fn lines<const N: usize>(
        &self,
        search: &Search,
        normals: &[Point],
        turns: [Point; N],
    ) -> ([Vec<Line>; N], Vec<bool>) {
        let Search { view, frame, shape, .. } = search;
        let step = frame.factor * self.spacing;
        let site = |(&point, normal)| view.site(frame.apply(point), step * normal);
        let sites: Vec<_> = shape.iter().zip(normals).map(site).collect();
        let mut lines = turns.map(|_| vec![[[0.0; LANES]; SLOPES]; sites.len().div_ceil(LANES)]);
        dispatch!(simd => {
            let mut sampler = Sampler::new(simd, view.pyramid.layer(frame.scale() * self.spacing));
            let mut levels = [f32x16::splat(simd, 0.0); SLOPES + 1];
            for (group, sites) in sites.chunks(LANES).enumerate() {
                let [x, y] = sampler.positions(sites.iter().map(|site| site.centre));
                for (turn, lines) in turns.iter().zip(&mut lines) {
                    let [dx, dy] = sampler.moves(sites.iter().map(|site| site.right * turn.re + site.down * turn.im));
                    let back = -0.5 * SLOPES as f32;
                    sampler.line([dx.mul_add(back, x), dy.mul_add(back, y)], [dx, dy], sites.len(), &mut levels);
                    for (i, slope) in lines[group].iter_mut().enumerate() {
                        (levels[i + 1] - levels[i]).store_array(slope);
                    }
                }
            }
        });
        (lines, sites.iter().map(|site| view.pyramid.covers(site.centre)).collect())
    }

    /// For each landmark, where its window matches best, in samples from the line's middle.
    fn best_places(&self, direction: usize, lines: &[Line]) -> Vec<f32> {
        let groups = self.windows[direction].groups().zip(lines);
        let places =
            groups.map(|(model, line)| window::best_places(model, line, self.floor as f32));
        places.collect::<Vec<_>>().into_flattened()
    }
}
