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
    /// Single precision holds every pixel of 16 bits exactly.
    #[inline(always)]
    fn level(self, Levels { offset, gain }: Levels) -> f32 {
        if size_of::<Self>() <= 2 {
            (self.into() as f32 - offset as f32) * gain as f32
        } else {
            ((self.into() - offset) * gain) as f32
        }
    }
}

impl<T: Copy + Into<f64>> Pixel for T {}

/// Near to luma, and the same for RGB and BGR.
#[inline(always)]
pub(super) fn brightness<T: ndarray::NdFloat + From<f32>>([red, green, blue]: [T; 3]) -> T {
    let share = <T as From<f32>>::from;
    share(0.25) * red + share(0.5) * green + share(0.25) * blue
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

    /// The channels that are not alpha: 1 or 3.
    pub fn colours(&self) -> usize {
        if self.channels() < 3 { 1 } else { 3 }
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
    /// A sparse grid of pixels decides, unless those are all equal. NaN passes into the levels.
    pub fn levels(&self, region: &Region) -> Option<Levels> {
        const GRID: usize = 24;
        let steps = [&region.columns, &region.rows].map(|range| range.len().div_ceil(GRID).max(1));
        with_view!(self, view => {
            levels(view, region, steps).or_else(|| levels(view, region, [1, 1]))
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
            let row = view.index_axis(Axis(0), y);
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
        *sum += pixel.level(levels);
    }
}

/// [`add_levels`] for a row of `(columns, channels)` with gaps or in another order.
fn add_scattered<T: Pixel>(row: ArrayView2<T>, levels: Levels, sums: &mut [f32]) {
    for (channel, pixels) in row.columns().into_iter().enumerate() {
        for (x, sum) in sums[channel..].iter_mut().step_by(row.ncols()).enumerate() {
            *sum += pixels[x].level(levels);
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

fn levels<T: Pixel>(view: &ArrayView3<T>, region: &Region, steps: [usize; 2]) -> Option<Levels> {
    let columns = region.columns.clone().step_by(steps[0]);
    let rows = region.rows.clone().step_by(steps[1]);
    let first = grey(view, columns.clone().next()?, rows.clone().next()?);
    let share = 1.0 / (columns.len() * rows.len()) as f64;
    let pixels = rows.flat_map(|y| columns.clone().map(move |x| grey(view, x, y)));
    let offset = first + pixels.clone().map(|value| (value - first) * share).sum::<f64>();
    let deviation: f64 = pixels.map(|value| (value - offset).abs() * share).sum();
    (deviation != 0.0).then_some(Levels { offset, gain: 1.0 / deviation.max(f64::MIN_POSITIVE) })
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
