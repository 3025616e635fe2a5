//! The strongest sample on a line through each landmark, for eight landmarks at a time.
//!
//! Nearly all the time of the edge search is spent here. [`Image::sample`] in a loop takes ten
//! times as long (`cargo bench --bench shape fit_edges`).

use std::array::from_fn;

use fearless_simd::f64x8;

use crate::asm::Point;
use crate::image::Image;
use crate::simd::*;
use crate::{Result, dispatch, ensure};

const LANES: usize = 8;
/// Adding this to a whole number leaves it in the low bits.
const INTEGER_BITS: f64 = (1u64 << 52) as f64;

/// Looks along lines in one map of edges.
pub trait Lines {
    /// For each landmark, the nearest of the strongest samples, or `None` if all are the same.
    fn strongest(
        &mut self,
        shape: &[Point],
        normals: &[Point],
        found: &mut [Option<Point>],
    ) -> Result<()>;
}

/// Lines of `width` unit steps each way, in a map that is in row order.
pub fn lines<'a>(edges: Image<'a>, width: usize) -> Result<Box<dyn Lines + 'a>> {
    let (rows, columns, channels) = (edges.height(), edges.width(), edges.channels());
    ensure!(
        rows > 1 && columns > 1 && channels == 1,
        "edges has shape ({rows}, {columns}, {channels}); give 2 x 2 pixels or more in one \
         channel, as iurs.edge_map(image) returns"
    );
    match edges {
        Image::U8(view) => Sampler::boxed(view.to_slice(), columns, width),
        Image::U16(view) => Sampler::boxed(view.to_slice(), columns, width),
        Image::I16(view) => Sampler::boxed(view.to_slice(), columns, width),
        Image::F32(view) => Sampler::boxed(view.to_slice(), columns, width),
        Image::F64(view) => Sampler::boxed(view.to_slice(), columns, width),
    }
}

struct Sampler<'a, T> {
    pixels: &'a [T],
    columns: usize,
    /// In the order 0, -1, 1, -2, and so on.
    samples: Vec<Samples<T>>,
}

/// One step along eight lines.
#[repr(C, align(64))]
struct Samples<T> {
    /// The pixel above and to the left, and the shares of the way from it. Outside, `down` is -1.
    corner: [u64; LANES],
    across: [f64; LANES],
    down: [f64; LANES],
    /// The two pixels above, and the two below.
    pairs: [[[T; 2]; LANES]; 2],
    step: f64,
}

impl<'a, T: Copy + Default + Into<f64>> Sampler<'a, T> {
    fn boxed(pixels: Option<&'a [T]>, columns: usize, width: usize) -> Result<Box<dyn Lines + 'a>> {
        let samples = |order: usize| Samples {
            corner: [0; LANES],
            across: [0.0; LANES],
            down: [0.0; LANES],
            pairs: Default::default(),
            step: order.div_ceil(2) as f64 * if order % 2 == 1 { -1.0 } else { 1.0 },
        };
        let pixels = pixels.ok_or_else(|| crate::invalid!("edges is not in row order"))?;
        Ok(Box::new(Self { pixels, columns, samples: (0..=2 * width).map(samples).collect() }))
    }

    #[inline(always)]
    fn locate<S: Simd>(&mut self, simd: S, at: &[Point], normals: &[Point]) {
        let ([x0, y0], [dx, dy]) = (spread(simd, at), spread(simd, normals));
        let [last_x, last_y] =
            [self.columns, self.pixels.len() / self.columns].map(|n| (n - 1) as f64);
        for samples in &mut self.samples {
            let (x, y) = (dx * samples.step + x0, dy * samples.step + y0);
            let inside = x.min(y).simd_ge(0.0) & x.simd_le(last_x) & y.simd_le(last_y);
            let (left, top) = (x.floor().min(last_x - 1.0), y.floor().min(last_y - 1.0));
            let corner =
                inside.select(top.mul_add(self.columns as f64, left), f64x8::splat(simd, 0.0));
            ((corner + INTEGER_BITS).to_bits() ^ INTEGER_BITS.to_bits())
                .store_array(&mut samples.corner);
            (x - left).store_array(&mut samples.across);
            inside.select(y - top, f64x8::splat(simd, -1.0)).store_array(&mut samples.down);
        }
    }

    #[inline(always)]
    fn fetch(&mut self) {
        let below = &self.pixels[self.columns..];
        let above = &self.pixels[..below.len()];
        for Samples { corner, pairs, .. } in &mut self.samples {
            for lane in 0..LANES {
                // The mask changes nothing, but shows the compiler that no sum overflows.
                let left = (corner[lane] & (u64::MAX >> 8)) as usize;
                pairs[0][lane].copy_from_slice(&above[left..left + 2]);
                pairs[1][lane].copy_from_slice(&below[left..left + 2]);
            }
        }
    }

    /// The best step on each line, NaN if there is none; and whether all samples were finite.
    #[inline(always)]
    fn choose<S: Simd>(&self, simd: S) -> ([f64; LANES], bool) {
        let [zero, endless] = [f64x8::splat(simd, 0.0), f64x8::splat(simd, f64::INFINITY)];
        let (mut strongest, mut weakest, mut best, mut flaws) = (zero, endless, zero, zero);
        for Samples { across, down, pairs, step, .. } in &self.samples {
            let (across, down) =
                (f64x8::load_array_ref(simd, across), f64x8::load_array_ref(simd, down));
            let (above, below) = (mix(simd, &pairs[0], across), mix(simd, &pairs[1], across));
            let (strength, inside) = ((below - above) * down + above, down.simd_ge(0.0));
            weakest = weakest.min(inside.select(strength, endless));
            let strength = inside.select(strength, zero);
            flaws += strength * 0.0;
            best = strength.simd_gt(strongest).select(f64x8::splat(simd, *step), best);
            strongest = strongest.max(strength);
        }
        let best = strongest.simd_gt(weakest.max(zero)).select(best, f64x8::splat(simd, f64::NAN));
        (best.to_array(), flaws.reduce_sum() == 0.0)
    }
}

impl<T: Copy + Default + Into<f64>> Lines for Sampler<'_, T> {
    fn strongest(
        &mut self,
        shape: &[Point],
        normals: &[Point],
        found: &mut [Option<Point>],
    ) -> Result<()> {
        let groups = shape.chunks(LANES).zip(normals.chunks(LANES)).zip(found.chunks_mut(LANES));
        dispatch!(simd => {
            for ((at, normals), found) in groups {
                self.locate(simd, at, normals);
                self.fetch();
                let (steps, finite) = self.choose(simd);
                ensure!(finite, "edges holds NaN or infinity; give 0 where there is no edge");
                for (((found, at), normal), step) in found.iter_mut().zip(at).zip(normals).zip(steps) {
                    *found = (!step.is_nan()).then_some(at + normal * step);
                }
            }
            Ok(())
        })
    }
}

/// The x and the y of up to eight points. The last one fills the spare lanes.
#[inline(always)]
fn spread<S: Simd>(simd: S, points: &[Point]) -> [f64x8<S>; 2] {
    let point = |lane: usize| points[lane.min(points.len() - 1)];
    [f64x8::from_fn(simd, |lane| point(lane).re), f64x8::from_fn(simd, |lane| point(lane).im)]
}

/// That share of the way from the first pixel of each pair to the second.
#[inline(always)]
fn mix<S: Simd, T: Copy + Into<f64>>(
    simd: S,
    pairs: &[[T; 2]; LANES],
    share: f64x8<S>,
) -> f64x8<S> {
    let values = pairs.as_flattened();
    let first = f64x8::load_array(simd, from_fn(|index| values[index].into()));
    let second = f64x8::load_array(simd, from_fn(|index| values[LANES + index].into()));
    let (left, right) = first.deinterleave(second);
    (right - left) * share + left
}
