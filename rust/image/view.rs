//! The caller's pixels, read where they lie.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayView3, Axis, s};

use super::Point;
use crate::{Result, dispatch, ensure};

/// A grey or colour image as `(rows, columns, channels)`, with any strides.
///
/// The channels are grey, grey and alpha, three colours, or three colours and alpha.
#[derive(Clone, Copy, Debug)]
pub enum Image<'a> {
    U8(ArrayView3<'a, u8>),
    U16(ArrayView3<'a, u16>),
    I16(ArrayView3<'a, i16>),
    F32(ArrayView3<'a, f32>),
    F64(ArrayView3<'a, f64>),
}

/// Evaluates an expression on the view, whatever its pixel type.
macro_rules! with_view {
    ($image:expr, $view:ident => $body:expr) => {
        match $image {
            Image::U8($view) => $body,
            Image::U16($view) => $body,
            Image::I16($view) => $body,
            Image::F32($view) => $body,
            Image::F64($view) => $body,
        }
    };
}

/// A rectangle of pixels.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
}

/// The map `(value - offset) * gain`, which frees the pixels of their unit and origin.
#[derive(Clone, Copy, Debug)]
pub struct Levels {
    pub offset: f64,
    pub gain: f64,
}

impl Levels {
    pub const UNCHANGED: Self = Self { offset: 0.0, gain: 1.0 };
}

trait Pixel: Copy + Into<f64> {
    /// The sum of the levels of a few pixels.
    fn level<const N: usize>(pixels: [Self; N], levels: Levels) -> f32;
}

macro_rules! pixels {
    (integers: $($integer:ty),+; floats: $($float:ty),+) => {
        $(impl Pixel for $integer {
            #[inline(always)]
            fn level<const N: usize>(pixels: [Self; N], Levels { offset, gain }: Levels) -> f32 {
                let sum = pixels.iter().fold(0, |sum, &pixel| sum + i32::from(pixel));
                (sum as f32 - N as f32 * offset as f32) * gain as f32
            }
        })+
        $(impl Pixel for $float {
            #[inline(always)]
            fn level<const N: usize>(pixels: [Self; N], Levels { offset, gain }: Levels) -> f32 {
                let sum = pixels.iter().fold(-0.0, |sum, &pixel| sum + (f64::from(pixel) - offset));
                (sum * gain) as f32
            }
        })+
    };
}
pixels!(integers: u8, u16, i16; floats: f32, f64);

/// Near to luma, and the same for RGB and BGR.
#[inline(always)]
pub(super) fn brightness<T: ndarray::NdFloat + From<f32>>([red, green, blue]: [T; 3]) -> T {
    let share = <T as From<f32>>::from;
    share(0.25) * red + share(0.5) * green + share(0.25) * blue
}

/// Makes one value of each run of `N`. With `N` fixed, the loop becomes vector code.
#[inline(always)]
pub(super) fn merge<const N: usize>(
    out: &mut [f32],
    values: &[f32],
    to_one: impl Fn([f32; N]) -> f32,
) {
    for (out, &run) in out.iter_mut().zip(values.as_chunks().0) {
        *out = to_one(run);
    }
}

impl Image<'_> {
    pub fn height(&self) -> usize {
        with_view!(self, view => view.dim().0)
    }

    pub fn width(&self) -> usize {
        with_view!(self, view => view.dim().1)
    }

    pub fn channels(&self) -> usize {
        with_view!(self, view => view.dim().2)
    }

    /// Refuses an array that is no image. Every other method relies on it.
    pub fn check(&self, name: &str) -> Result<()> {
        let (height, width, channels) = with_view!(self, view => view.dim());
        ensure!(height > 0 && width > 0, "{name} has {height} x {width} pixels; give some");
        ensure!(
            (1..=4).contains(&channels),
            "{name} has shape ({height}, {width}, {channels}); give (height, width) for grey, or \
             put at most 4 channels last"
        );
        Ok(())
    }

    pub fn whole(&self) -> Region {
        Region { columns: 0..self.width(), rows: 0..self.height() }
    }

    /// The brightness of one pixel.
    #[inline]
    pub fn grey(&self, x: usize, y: usize) -> f64 {
        with_view!(self, view => grey(view, x, y))
    }

    /// The brightness between pixels, bilinearly, or `None` outside the image.
    #[inline]
    pub fn sample(&self, at: Point) -> Option<f64> {
        with_view!(self, view => bilinear(view, at))
    }

    /// The levels that give a region mean 0 and mean deviation 1, or `None` if it is blank.
    ///
    /// A sparse grid of pixels decides, unless those are all but equal. NaN passes into the levels.
    pub fn levels(&self, region: &Region) -> Option<Levels> {
        const GRID: usize = 24;
        let steps = [&region.columns, &region.rows].map(|range| range.len().div_ceil(GRID).max(1));
        let [mut offset, mut deviation, largest] =
            with_view!(self, view => spread(view, region, steps))?;
        if deviation <= 1e-13 * offset.abs() || deviation <= 0.01 * largest {
            [offset, deviation, _] = with_view!(self, view => spread(view, region, [1, 1]))?;
        }
        (deviation != 0.0)
            .then_some(Levels { offset, gain: deviation.max(f64::MIN_POSITIVE).recip() })
    }

    /// Fills `out` with the region's sums of levels over squares of `factor` pixels, if that can be
    /// done in one pass: for grey rows without gaps, and the factors that small objects need.
    pub(super) fn sum_squares(
        &self,
        region: &Region,
        factor: usize,
        levels: Levels,
        out: &mut [f32],
    ) -> bool {
        if factor > 2 || self.channels() > 1 {
            return false;
        }
        with_view!(self, view => {
            let pixels = view.slice(s![region.rows.clone(), region.columns.clone(), 0]);
            dispatch!(_ => sum_squares(pixels, factor, levels, out)).is_some()
        })
    }

    /// Sets `sums` to the levels of some columns, channels interleaved, summed over some rows.
    pub(super) fn sum_rows(
        &self,
        rows: Range<usize>,
        columns: &Range<usize>,
        levels: Levels,
        sums: &mut [f32],
    ) {
        sums.fill(0.0);
        let channels = self.channels();
        let span = columns.start * channels..columns.end * channels;
        with_view!(self, view => dispatch!(_ => for y in rows {
            let mut row = view.index_axis(Axis(0), y);
            if channels == 3 && row.strides()[1] < 0 {
                // `bgr[..., ::-1]` is common, and no caller minds the order of the colours.
                row.invert_axis(Axis(1));
            }
            match row.as_slice() {
                Some(row) => add_levels(&row[span.clone()], levels, sums),
                None => add_scattered(row.slice(s![columns.clone(), ..]), levels, sums),
            }
        }))
    }
}

#[inline(always)]
fn add_levels<T: Pixel>(row: &[T], levels: Levels, sums: &mut [f32]) {
    for (sum, pixel) in sums.iter_mut().zip(row) {
        *sum += T::level([*pixel], levels);
    }
}

#[inline(always)]
fn sum_squares<T: Pixel>(
    pixels: ArrayView2<T>,
    factor: usize,
    levels: Levels,
    out: &mut [f32],
) -> Option<()> {
    for (y, out) in out.chunks_exact_mut(pixels.ncols() / factor).enumerate() {
        let upper = pixels.index_axis_move(Axis(0), factor * y).to_slice()?;
        if factor == 1 {
            for (out, &pixel) in out.iter_mut().zip(upper) {
                *out = T::level([pixel], levels);
            }
        } else {
            let lower = pixels.index_axis_move(Axis(0), 2 * y + 1).to_slice()?;
            let squares = upper.as_chunks().0.iter().zip(lower.as_chunks().0);
            for (out, (&[a, b], &[c, d])) in out.iter_mut().zip(squares) {
                *out = T::level([a, b, c, d], levels);
            }
        }
    }
    Some(())
}

/// [`add_levels`] for a row of `(columns, channels)` with gaps or in another order.
fn add_scattered<T: Pixel>(row: ArrayView2<T>, levels: Levels, sums: &mut [f32]) {
    for (channel, pixels) in row.columns().into_iter().enumerate() {
        for (x, sum) in sums[channel..].iter_mut().step_by(row.ncols()).enumerate() {
            *sum += T::level([pixels[x]], levels);
        }
    }
}

#[inline(always)]
fn grey<T: Pixel>(view: &ArrayView3<T>, x: usize, y: usize) -> f64 {
    let channel = |channel| view[[y, x, channel]].into();
    if view.dim().2 < 3 { channel(0) } else { brightness([channel(0), channel(1), channel(2)]) }
}

#[inline(always)]
fn bilinear<T: Pixel>(view: &ArrayView3<T>, at: Point) -> Option<f64> {
    let (last_x, last_y) = (view.dim().1 - 1, view.dim().0 - 1);
    if !(0.0..=last_x as f64).contains(&at.re) || !(0.0..=last_y as f64).contains(&at.im) {
        return None;
    }
    let (x, y) = (at.re as usize, at.im as usize);
    let mix = |a: f64, b: f64, share: f64| a + (b - a) * share;
    let along = |y| mix(grey(view, x, y), grey(view, last_x.min(x + 1), y), at.re - x as f64);
    Some(mix(along(y), along(last_y.min(y + 1)), at.im - y as f64))
}

/// The mean of a grid of pixels, and their mean and their largest distance from it.
fn spread<T: Pixel>(view: &ArrayView3<T>, region: &Region, steps: [usize; 2]) -> Option<[f64; 3]> {
    let columns = region.columns.clone().step_by(steps[0]);
    let rows = region.rows.clone().step_by(steps[1]);
    let first = grey(view, columns.clone().next()?, rows.clone().next()?);
    let share = 1.0 / (columns.len() * rows.len()) as f64;
    let pixels = rows.flat_map(|y| columns.clone().map(move |x| grey(view, x, y)));
    if pixels.clone().all(|value| value == first) {
        return Some([first, 0.0, 0.0]);
    }
    let mean = first + pixels.clone().map(|value| (value - first) * share).sum::<f64>();
    let distances = pixels.map(|value| (value - mean).abs());
    Some(distances.fold([mean, 0.0, 0.0], |[_, sum, largest], distance| {
        [mean, sum + distance * share, largest.max(distance)]
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::Array3;

    #[test]
    fn sampling_is_exact_on_a_ramp_and_ends_at_the_last_pixel() {
        let ramp = Array3::from_shape_fn((4, 6, 1), |(y, x, _)| (x + 10 * y) as u8);
        let image = Image::U8(ramp.view());
        assert_eq!(image.sample(Point::new(1.5, 2.25)), Some(24.0));
        assert_eq!(image.sample(Point::new(5.0, 3.0)), Some(35.0));
        assert_eq!(image.sample(Point::new(5.01, 3.0)), None);
    }

    #[test]
    fn one_dot_is_not_blank() {
        let mut pixels = Array3::from_elem((99, 99, 1), 0.1);
        let levels = |pixels: &Array3<f64>| {
            let image = Image::F64(pixels.view());
            image.levels(&image.whole())
        };
        assert!(levels(&pixels).is_none());
        pixels[[1, 1, 0]] = 0.2;
        assert!(levels(&pixels).is_some());
    }
}
