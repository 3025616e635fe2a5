//! The caller's pixels, read where they lie.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayView3, Axis, s};

use super::{BRIGHTNESS, Levels, Point};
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
pub(super) use with_view;

/// A rectangle of pixels.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
}

pub(super) trait Pixel: Copy + Into<f64> {
    /// The sum of the levels of a few pixels.
    fn level<const N: usize>(pixels: [Self; N], levels: Levels) -> f32;
}

macro_rules! pixels {
    (integers: $($integer:ty),+; floats: $($float:ty),+) => {
        $(impl Pixel for $integer {
            #[inline(always)]
            fn level<const N: usize>(pixels: [Self; N], Levels { offset, gain, range }: Levels) -> f32 {
                let (low, high) = (range[0] as Self, range[1] as Self);
                let sum = pixels.iter().fold(0, |sum, &pixel| sum + i32::from(pixel.max(low).min(high)));
                (sum as f32 - N as f32 * offset as f32) * gain as f32
            }
        })+
        $(impl Pixel for $float {
            #[inline(always)]
            fn level<const N: usize>(pixels: [Self; N], Levels { offset, gain, range }: Levels) -> f32 {
                let sum = pixels.iter().fold(-0.0, |sum, &pixel| {
                    let value = f64::from(pixel);
                    let raised = if value > range[0] { value } else { range[0] };
                    let clamped = if raised < range[1] { raised } else { range[1] };
                    // The product turns infinity into NaN, and keeps NaN, for the callers to refuse.
                    sum + (clamped - offset) + 0.0 * value
                });
                (sum * gain) as f32
            }
        })+
    };
}
pixels!(integers: u8, u16, i16; floats: f32, f64);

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

    /// Whether the colours lie backwards in memory, as in `bgr[..., ::-1]`. [`Self::sum_rows`] then
    /// gives them backwards too, which is much faster.
    pub(super) fn has_reversed_colours(&self) -> bool {
        self.channels() == 3 && with_view!(self, view => view.strides()[2] < 0)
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
            if self.has_reversed_colours() {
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
    let channel = |channel| -> f64 { view[[y, x, channel]].into() };
    if view.dim().2 < 3 { channel(0) } else { (0..3).map(|c| BRIGHTNESS[c] * channel(c)).sum() }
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
}
