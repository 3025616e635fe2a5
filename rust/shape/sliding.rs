//! Corresponding landmarks on closed outlines.
//!
//! The landmark at `t` in `[0, 1)` lies after the share `t + warp(t)` of an outline's perimeter. A
//! warp is a short Fourier series, and each outline takes the one that brings it nearest to the
//! mean. Two rules keep the landmarks from leaving out a difficult part (Davies et al., 2002): the
//! waves of the warps average to zero over the set, and no warp stretches a gap beyond a limit.

use std::array::from_fn;
use std::f64::consts::TAU;

use nalgebra::{SMatrix, SVector};
use ndarray::Array3;

use super::outline::{Outline, Point, length, sides};
use super::vectors::{add_scaled, dot};
use crate::{Result, Runtime, dispatch, ensure};

/// Outlines are compared at this many points, however many landmarks are asked for.
const SAMPLES: usize = 128;
/// A curve is tabulated at this many.
const FINE: usize = 4 * SAMPLES;
/// A shift, and a sine and a cosine for each of ten waves.
const TERMS: usize = 21;
/// The weight of `∫ warp'²` beside the squared distance from a mean of unit size.
const STIFFNESS: f64 = 0.004;
/// The least and the greatest gap between landmarks, relative to equal spacing.
const GAPS: std::ops::RangeInclusive<f64> = 0.45..=1.8;
const MAX_LANDMARKS: usize = 100_000;

type Warp = SVector<f64, TERMS>;
type Samples = [Point; SAMPLES];

/// The terms of a warp at `t`.
fn terms(t: f64) -> Warp {
    Warp::from_fn(|term, _| {
        let phase = TAU * term.div_ceil(2) as f64 * t;
        if term % 2 == 0 { phase.cos() } else { phase.sin() }
    })
}

/// Gives `count` landmarks on each outline, as `(M, count, 2)`.
pub fn place_landmarks(
    outlines: &[Outline],
    count: usize,
    runtime: &Runtime,
) -> Result<Array3<f64>> {
    ensure!(!outlines.is_empty(), "outlines is empty; give one or more");
    ensure!(
        (3..=MAX_LANDMARKS).contains(&count) && count * outlines.len() <= 500_000_000,
        "n_landmarks is {count}; give 3 to {MAX_LANDMARKS}, and at most 5e8 over all outlines"
    );
    let curves = runtime.map(outlines, 10e3, |outline| Ok(Curve::new(outline)))?;
    let warps = settle(&curves, runtime)?;
    let places: Vec<_> =
        (0..count).map(|k| k as f64 / count as f64).map(|t| (t, terms(t))).collect();
    let mut landmarks = vec![[0.0; 2]; outlines.len() * count];
    let rows = landmarks.chunks_mut(count).zip(outlines).zip(&warps);
    runtime.for_each(rows, 30.0 * count as f64, |((row, outline), warp)| {
        for (landmark, (t, terms)) in row.iter_mut().zip(&places) {
            let point = outline.at(t + terms.dot(warp));
            *landmark = [point.re, point.im];
        }
        Ok(())
    })?;
    let set = Array3::from_shape_vec((outlines.len(), count, 2), landmarks.into_flattened());
    Ok(set.expect("sized above"))
}

/// The warps that the curves agree on.
fn settle(curves: &[Curve], runtime: &Runtime) -> Result<Vec<Warp>> {
    const ROUNDS: usize = 10;
    let slider = Slider::new();
    let mut by_roundness: Vec<_> = curves.iter().collect();
    by_roundness.sort_by(|a, b| a.roundness.total_cmp(&b.roundness));
    let mut mean = slider.sample(by_roundness[curves.len() / 2], &Warp::zeros()).0;
    let mut warps = vec![Warp::zeros(); curves.len()];
    // Each round reconsiders where the curves start, until none has changed its mind.
    let mut searching = true;
    for round in 0..ROUNDS {
        let time = if searching { 100e3 } else { 10e3 };
        let slid = runtime.map(curves.iter().zip(&warps), time, |(curve, warp)| {
            Ok(if searching {
                slider.search(curve, &mean)
            } else {
                slider.slide(curve, warp, &mean)
            })
        })?;
        let jumped = |(new, old): (&Warp, &Warp)| (TAU * (new[0] - old[0])).cos() < 0.95;
        searching = round == 0 || (round < ROUNDS / 2 && slid.iter().zip(&warps).any(jumped));
        let mut common = slid.iter().sum::<Warp>() / curves.len() as f64;
        common[0] = 0.0;
        warps = slid.iter().map(|warp| warp - common).collect();
        let mut sum = [Point::ZERO; SAMPLES];
        for (curve, warp) in curves.iter().zip(&warps) {
            runtime.check()?;
            let points = slider.sample(curve, warp).0;
            let turn = correlation(&points, &mean);
            sum.iter_mut().zip(points).for_each(|(sum, point)| *sum += turn * point);
        }
        standardise(&mut sum);
        mean = sum;
        runtime.report(round + 1, ROUNDS, f64::NAN)?;
    }
    Ok(warps)
}

/// Centres the points and gives them size 1. Returns the factor on lengths.
fn standardise(points: &mut [Point]) -> f64 {
    let centre = points.iter().sum::<Point>() / points.len() as f64;
    let gain = points.iter().map(|point| (point - centre).norm_sqr()).sum::<f64>().sqrt().recip();
    points.iter_mut().for_each(|point| *point = (*point - centre) * gain);
    gain
}

/// The factor that takes standardised `points` nearest to `mean`.
fn correlation(points: &[Point], mean: &[Point]) -> Point {
    points.iter().zip(mean).map(|(point, mean)| point.conj() * mean).sum()
}

/// An outline at equal steps, without the stairs of its pixels.
struct Curve {
    points: Vec<Point>,
    /// Its size over its perimeter.
    roundness: f64,
}

impl Curve {
    fn new(outline: &Outline) -> Self {
        let mut raw: Vec<_> = (0..FINE).map(|k| outline.at(k as f64 / FINE as f64)).collect();
        standardise(&mut raw);
        let smooth = |k: usize| (0..5).map(|j| raw[(k + j + FINE - 2) % FINE]).sum::<Point>() / 5.0;
        let points: Vec<_> = (0..FINE).map(smooth).collect();
        let perimeter: f64 = sides(&points).map(|(a, b)| length(b - a)).sum();
        Self { points, roundness: perimeter.recip() }
    }

    /// The point after that share of the perimeter, and its derivative by the share.
    #[inline]
    fn at(&self, share: f64) -> (Point, Point) {
        let place = (share + 1024.0) * FINE as f64;
        let (index, along) = (place as usize, place - (place as usize) as f64);
        let [before, from, to, after] =
            from_fn(|j| self.points[(index + j).wrapping_sub(1) % FINE]);
        let slope = (to - before) * (1.0 - along) + (after - from) * along;
        (from + (to - from) * along, slope * (0.5 * FINE as f64))
    }
}

/// The terms of a warp at the samples, and the stiffness of each.
struct Slider {
    terms: SMatrix<f64, SAMPLES, TERMS>,
    stiffness: Warp,
}

impl Slider {
    fn new() -> Self {
        let columns: [Warp; SAMPLES] = from_fn(|k| terms(k as f64 / SAMPLES as f64));
        let stiffness =
            Warp::from_fn(|term, _| STIFFNESS * (TAU * term.div_ceil(2) as f64).powi(2) / 2.0);
        Self { terms: SMatrix::from_fn(|k, term| columns[k][term]), stiffness }
    }

    fn offsets(&self, warp: &Warp) -> [f64; SAMPLES] {
        let mut offsets = [0.0; SAMPLES];
        dispatch!(simd => for (term, &weight) in self.terms.data.0.iter().zip(warp.as_slice()) {
            add_scaled(simd, &mut offsets, weight, term);
        });
        offsets
    }

    /// The standardised samples of a warped curve, and their derivatives by the warp.
    fn sample(&self, curve: &Curve, warp: &Warp) -> (Samples, Samples) {
        let (mut points, mut slopes) = ([Point::ZERO; SAMPLES], [Point::ZERO; SAMPLES]);
        for (k, offset) in self.offsets(warp).iter().enumerate() {
            (points[k], slopes[k]) = curve.at(k as f64 / SAMPLES as f64 + offset);
        }
        let gain = standardise(&mut points);
        (points, slopes.map(|slope| slope * gain))
    }

    /// The best warp from the most promising starts.
    fn search(&self, curve: &Curve, mean: &Samples) -> Warp {
        let points = self.sample(curve, &Warp::zeros()).0;
        let twice = [points.map(|p| [p.re, p.im]); 2];
        let twice = twice.as_flattened().as_flattened();
        // The two parts of the correlation are dot products with the mean and with the mean turned.
        let [along, across] =
            [Point::ONE, Point::I].map(|turn| mean.map(|p| [(turn * p).re, (turn * p).im]));
        let part = |other: &[[f64; 2]], shift: usize| dispatch!(simd => dot(simd, other.as_flattened(), &twice[2 * shift..]));
        let error = |shift: usize| 1.0 - part(&along, shift).powi(2) - part(&across, shift).powi(2);
        let errors: [f64; SAMPLES / 2] = from_fn(|half| error(2 * half));
        let around = |half: usize, step: usize| errors[(half + step) % errors.len()];
        let mut dips: Vec<_> = (0..errors.len())
            .filter(|&half| errors[half] <= around(half, 1).min(around(half, errors.len() - 1)))
            .collect();
        dips.sort_by(|&a, &b| errors[a].total_cmp(&errors[b]));
        let promising =
            dips.iter().take(6).filter(|&&half| errors[half] <= 5.0 * errors[dips[0]].abs());
        let settled = promising.map(|&half| {
            let mut warp = Warp::zeros();
            warp[0] = half as f64 / errors.len() as f64;
            warp = (0..3).fold(warp, |warp, _| self.slide(curve, &warp, mean));
            let error = 1.0 - correlation(&self.sample(curve, &warp).0, mean).norm_sqr();
            (error + warp.dot(&warp.component_mul(&self.stiffness)), warp)
        });
        settled.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(Warp::zeros(), |(_, warp)| warp)
    }

    /// A Gauss-Newton step on the warp, with the turn eliminated: on a round curve the two are alike.
    fn slide(&self, curve: &Curve, warp: &Warp, mean: &Samples) -> Warp {
        let (points, slopes) = self.sample(curve, warp);
        let factor = correlation(&points, mean);
        let back = factor.conj() / length(factor);
        let weights: [f64; SAMPLES] = from_fn(|k| slopes[k].norm_sqr());
        let pulls: [f64; SAMPLES] =
            from_fn(|k| (slopes[k].conj() * (back * mean[k] - points[k])).re);
        let turns: [f64; SAMPLES] = from_fn(|k| (points[k].conj() * slopes[k]).im);

        let mut matrix = SMatrix::<f64, TERMS, TERMS>::zeros();
        let (mut gradient, mut turning) = (Warp::zeros(), Warp::zeros());
        dispatch!(simd => for (i, term) in self.terms.data.0.iter().enumerate() {
            let mut weighted = weights;
            weighted.iter_mut().zip(term).for_each(|(weight, value)| *weight *= value);
            (gradient[i], turning[i]) = (dot(simd, term, &pulls), dot(simd, term, &turns));
            for j in 0..=i {
                matrix[(i, j)] = dot(simd, &weighted, &self.terms.data.0[j]) - turning[i] * turning[j];
            }
        });
        // A circle leaves the shift open; this keeps it where it is.
        matrix[(0, 0)] *= 1.02;
        matrix[(0, 0)] += 0.05;

        // A curve that would stretch too far gets stiffer until it does not.
        let attempt = |tries: i32| {
            let stiffness = self.stiffness * 2f64.powi(tries);
            let system = (matrix + SMatrix::from_diagonal(&stiffness)).cholesky()?;
            let moved = warp + system.solve(&(gradient - stiffness.component_mul(warp)));
            let offsets = self.offsets(&moved);
            let gap = |(a, b): (f64, f64)| 1.0 + (b - a) * SAMPLES as f64;
            sides(&offsets).map(gap).all(|gap| GAPS.contains(&gap)).then_some(moved)
        };
        (0..12).find_map(attempt).unwrap_or(*warp)
    }
}
