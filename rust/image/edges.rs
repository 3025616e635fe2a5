//! The strength of edges: the largest gradient of the smoothed channels.

use fearless_simd::f32x16;
use ndarray::Array2;

use super::view::merge;
use super::{Image, Levels};
use crate::simd::*;
use crate::{Result, Runtime, dispatch, ensure};

const MAX_SIGMA: f64 = 100.0;
/// Values filtered at once: four vectors, to hide the latency of the additions.
const BLOCK: usize = 64;

pub struct Edges {
    pub strength: Array2<f32>,
    /// The image's levels per pixel in a strength of 1. It is 1 unless the image has doubles,
    /// whose range `f32` may not hold.
    pub unit: f64,
}

/// Edge strengths, with those not above `threshold` times the strongest set to zero.
pub fn edge_map(image: &Image, sigma: f64, threshold: f64, runtime: &Runtime) -> Result<Edges> {
    image.check("image")?;
    ensure!((0.0..=MAX_SIGMA).contains(&sigma), "sigma is {sigma}; give 0 to {MAX_SIGMA} pixels");
    ensure!(
        (0.0..=1.0).contains(&threshold),
        "threshold is {threshold}; give a share of the strongest edge, from 0 to 1"
    );
    let levels = match image {
        Image::F32(_) | Image::F64(_) => image.levels(&image.whole()),
        _ => None,
    };
    let levels = levels.unwrap_or(Levels::UNCHANGED);
    let filter = Filter { image: *image, levels, kernel: gaussian(sigma) };
    let (height, width) = (image.height(), image.width());
    let band = (16 * filter.kernel.len()).min(256);
    let cost = (band * width * image.channels()) as f64 * (0.2 + 0.03 * filter.kernel.len() as f64);

    let mut strength = vec![0.0; height * width];
    let peaks = runtime.map(
        strength.chunks_mut(band * width).enumerate(),
        cost,
        |(i, out)| dispatch!(simd => filter.band(simd, i * band, out, runtime)),
    )?;
    ensure!(
        peaks.iter().all(|peak| peak.is_finite()),
        "image holds NaN, infinity or values too far apart to subtract; give finite pixels"
    );
    let floor = peaks.into_iter().fold(0.0, f32::max).sqrt() * threshold as f32;
    let unit = if matches!(image, Image::F64(_)) { 1.0 / levels.gain } else { 1.0 };
    let scale = (1.0 / (levels.gain * unit)) as f32;
    runtime.for_each(
        strength.chunks_mut(band * width),
        0.1 * (band * width) as f64,
        |squares| {
            dispatch!(_ => take_roots(squares, floor, scale));
            Ok(())
        },
    )?;
    Ok(Edges { strength: Array2::from_shape_vec((height, width), strength).expect("sized"), unit })
}

#[inline(always)]
fn take_roots(squares: &mut [f32], floor: f32, scale: f32) {
    for value in squares {
        let root = value.sqrt();
        *value = if root > floor { root * scale } else { 0.0 };
    }
}

/// A Gaussian of sum 1, cut at four deviations.
fn gaussian(sigma: f64) -> Vec<f32> {
    let radius = (4.0 * sigma).round() as i32;
    let bell = |x: i32| if x == 0 { 1.0 } else { (-0.5 * (f64::from(x) / sigma).powi(2)).exp() };
    let total: f64 = (-radius..=radius).map(bell).sum();
    (-radius..=radius).map(|x| (bell(x) / total) as f32).collect()
}

/// The index inside `0..length` that mirrors `index` about the border.
fn mirror(index: isize, length: usize) -> usize {
    let folded = index.rem_euclid(2 * length as isize) as usize;
    folded.min(2 * length - 1 - folded)
}

struct Filter<'a> {
    image: Image<'a>,
    levels: Levels,
    kernel: Vec<f32>,
}

impl Filter<'_> {
    /// Fills the rows from `top` on with squared strengths. Returns the largest, or NaN.
    ///
    /// Rows stream through two rings, so the work stays in the cache: one of rows smoothed along x,
    /// and one of the last three rows smoothed both ways. The channels stay interleaved.
    #[inline(always)]
    fn band<S: Simd>(
        &self,
        simd: S,
        top: usize,
        out: &mut [f32],
        runtime: &Runtime,
    ) -> Result<f32> {
        let (height, width) = (self.image.height(), self.image.width());
        let (taps, radius, channels) =
            (self.kernel.len(), self.kernel.len() / 2, self.image.channels());
        let (length, bottom) = (width * channels, top + out.len() / width);
        let stride = length.next_multiple_of(BLOCK);
        let (mut along, mut smooth) = (vec![0.0; taps * stride], vec![0.0; 3 * stride]);
        let (mut padded, mut squares) = (vec![0.0; stride + taps * channels], vec![0.0; length]);
        let shifts: Vec<usize> = (0..taps).map(|x| x * channels).collect();
        let mut starts: Vec<usize> = (0..taps).map(|row| row * stride).collect();
        let margins = (0..radius).chain(radius + width..2 * radius + width);
        let mirrors: Vec<_> = margins
            .map(|x| (x, radius + mirror(x as isize - radius as isize, width)))
            .flat_map(|(x, inside)| {
                (0..channels).map(move |c| (x * channels + c, inside * channels + c))
            })
            .collect();

        let (first, last) = (top.saturating_sub(1), bottom.min(height - 1));
        for count in 0..last - first + taps {
            if count % 16 == 15 {
                runtime.check()?;
            }
            let source = mirror((first + count) as isize - radius as isize, height);
            let row = &mut padded[radius * channels..][..length];
            self.image.sum_rows(source..source + 1, &(0..width), self.levels, row);
            mirrors.iter().for_each(|&(outside, inside)| padded[outside] = padded[inside]);
            starts.rotate_left(1);
            self.smooth(simd, &padded, &shifts, &mut along[starts[taps - 1]..][..stride]);
            let Some(y) = (count + 1).checked_sub(taps).map(|done| first + done) else { continue };
            self.smooth(simd, &along, &starts, &mut smooth[y % 3 * stride..][..stride]);
            for y in y.saturating_sub(1).max(top)..bottom.min(y + usize::from(y + 1 == height)) {
                let rows = [y.saturating_sub(1), y, (y + 1).min(height - 1)];
                let share = if rows[2] - rows[0] == 2 { 0.5 } else { 1.0 };
                let rows = rows.map(|row| &smooth[row % 3 * stride..][..length]);
                squared_gradients(rows, channels, share, &mut squares);
                let out = &mut out[(y - top) * width..][..width];
                match channels {
                    1 => out.copy_from_slice(&squares),
                    2 => merge(out, &squares, |[grey, _]| grey),
                    3 => merge(out, &squares, |[a, b, c]| larger(larger(a, b), c)),
                    _ => merge(out, &squares, |[a, b, c, _]| larger(larger(a, b), c)),
                }
            }
        }
        Ok(f32::from_bits(out.iter().fold(0, |peak, square| peak.max(square.to_bits()))))
    }

    /// `out[x] = Σ kernel[k] values[starts[k] + x]`
    #[inline(always)]
    fn smooth<S: Simd>(&self, simd: S, values: &[f32], starts: &[usize], out: &mut [f32]) {
        for (block, out) in out.chunks_exact_mut(BLOCK).enumerate() {
            let mut sums = [f32x16::splat(simd, 0.0); BLOCK / 16];
            for (&weight, start) in self.kernel.iter().zip(starts) {
                let values = &values[start + block * BLOCK..][..BLOCK];
                for (sum, values) in sums.iter_mut().zip(values.chunks_exact(16)) {
                    *sum = f32x16::from_slice(simd, values).mul_add(weight, *sum);
                }
            }
            for (sum, out) in sums.iter().zip(out.chunks_exact_mut(16)) {
                sum.store_slice(out);
            }
        }
    }
}

/// The larger of two squares. Comparing their bits puts NaN above all numbers.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    f32::from_bits(a.to_bits().max(b.to_bits()))
}

/// The squared gradient of each channel of the middle row. It is one-sided at the row's ends.
#[inline(always)]
fn squared_gradients(
    [above, row, below]: [&[f32]; 3],
    channels: usize,
    vertical_share: f32,
    out: &mut [f32],
) {
    let square = |dx: f32, rise: f32| dx * dx + (vertical_share * rise).powi(2);
    let last = row.len() - channels;
    let step = last.min(channels);
    for (left, right) in (0..channels).zip(last..) {
        out[left] = square(row[left + step] - row[left], below[left] - above[left]);
        out[right] = square(row[right] - row[right - step], below[right] - above[right]);
    }
    let sides = row.iter().zip(&row[channels + step..]);
    let levels = above[channels..].iter().zip(&below[channels..]);
    for ((out, (left, right)), (up, down)) in out[channels..].iter_mut().zip(sides).zip(levels) {
        *out = square(0.5 * (right - left), down - up);
    }
}
