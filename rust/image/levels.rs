//! How a region's pixels become levels that are free of their unit, their origin and their faults.

use ndarray::{ArrayView3, s};

use super::view::{Pixel, with_view};
use super::{Image, Region};
use crate::{Result, ensure};

/// The weights of the three colours in a level.
pub type Mix = [f64; 3];
/// Near to luma, and the same for RGB and BGR.
pub const BRIGHTNESS: Mix = [0.25, 0.5, 0.25];

/// Samples along each side of a region.
const GRID: usize = 24;
/// How far the usual range reaches beyond the values seen, as a multiple of their span.
const LEEWAY: f64 = 2.0;

/// The map `(value - offset) * gain`, of values clamped to `range`.
#[derive(Clone, Copy, Debug)]
pub struct Levels {
    pub offset: f64,
    pub gain: f64,
    pub range: [f64; 2],
}

impl Levels {
    pub const UNCHANGED: Self = Self { offset: 0.0, gain: 1.0, range: [f64::MIN, f64::MAX] };
}

impl Image<'_> {
    /// As [`Self::check`], and refuses a grey image where the mix needs colours.
    pub fn check_for(&self, mix: Mix, name: &str) -> Result<()> {
        self.check(name)?;
        ensure!(
            mix == BRIGHTNESS || self.channels() >= 3,
            "{name} is grey, but the training images show the object by its colour; give colour \
             images, or train on grey ones"
        );
        Ok(())
    }

    /// The levels that give a region's brightness a mean deviation of 1, or `None` if it is blank.
    pub fn levels(&self, region: &Region) -> Option<Levels> {
        with_view!(self, view => levels(&crop(view, region)?, BRIGHTNESS, Levels::UNCHANGED.range))
    }

    /// As [`Self::levels`], for any mix of the colours. Padding, no-data values and hot pixels that
    /// lie far from the rest have no say in the gain, and are clamped.
    pub fn robust_levels(&self, region: &Region, mix: Mix) -> Option<Levels> {
        with_view!(self, view => {
            let pixels = crop(view, region)?;
            let clamped = usual_range(&pixels).and_then(|range| levels(&pixels, mix, range));
            clamped.or_else(|| levels(&pixels, mix, Levels::UNCHANGED.range))
        })
    }
}

/// The region without alpha, unless it is empty.
fn crop<'a, T>(view: &ArrayView3<'a, T>, region: &Region) -> Option<ArrayView3<'a, T>> {
    let (Region { rows, columns }, colours) =
        (region.clone(), if view.dim().2 < 3 { 1 } else { 3 });
    (!rows.is_empty() && !columns.is_empty()).then(|| view.slice_move(s![rows, columns, ..colours]))
}

fn grid_steps<T>(pixels: &ArrayView3<T>) -> [usize; 2] {
    [pixels.dim().0, pixels.dim().1].map(|length| length.div_ceil(GRID))
}

/// The range of the picture proper, widened, if enough of the region shows a picture.
///
/// A value counts if a neighbour is as extreme, which leaves out hot pixels, but is not equal to
/// it, which leaves out padding. A small bright object thus counts, as it would not for quantiles.
fn usual_range<T: Pixel>(pixels: &ArrayView3<T>) -> Option<[f64; 2]> {
    let ((height, width, colours), [down, across]) = (pixels.dim(), grid_steps(pixels));
    let (mut low, mut high, mut pairs) = (f64::MAX, f64::MIN, 0);
    for colour in 0..colours {
        for y in (1..height).step_by(down) {
            for x in (1..width).step_by(across) {
                let [a, b]: [f64; 2] =
                    [0, 1].map(|back| pixels[[y - back, x - back, colour]].into());
                let [less, more] = if a < b { [a, b] } else { [b, a] };
                low = if more < low && a != b { more } else { low };
                high = if less > high && a != b { less } else { high };
                pairs += usize::from(a != b);
            }
        }
    }
    let leeway = LEEWAY * (high - low);
    (8 * pairs >= GRID * GRID * colours && leeway > 0.0).then_some([low - leeway, high + leeway])
}

/// A sparse grid of pixels decides, unless those are all but equal. NaN passes into the levels.
fn levels<T: Pixel>(pixels: &ArrayView3<T>, mix: Mix, range: [f64; 2]) -> Option<Levels> {
    let [mut offset, mut deviation, largest] = spread(pixels, mix, range, grid_steps(pixels))?;
    if deviation <= 1e-13 * offset.abs() || deviation <= 0.01 * largest {
        [offset, deviation, _] = spread(pixels, mix, range, [1, 1])?;
    }
    let gain = deviation.max(f64::MIN_POSITIVE).recip();
    (deviation != 0.0).then_some(Levels { offset, gain, range })
}

/// The mean of a grid's pixels within `range`, and their mean and their largest distance from it.
fn spread<T: Pixel>(
    pixels: &ArrayView3<T>,
    mix: Mix,
    [low, high]: [f64; 2],
    [down, across]: [usize; 2],
) -> Option<[f64; 3]> {
    let (height, width, colours) = pixels.dim();
    let stray = |value: f64| value < low || value > high;
    let level = |y: usize, x: usize| {
        let colour = |colour: usize| -> f64 { pixels[[y, x, colour]].into() };
        if colours == 1 {
            return Some(colour(0)).filter(|&grey| !stray(grey));
        }
        let [a, b, c] = [colour(0), colour(1), colour(2)];
        (!(stray(a) || stray(b) || stray(c))).then_some(mix[0] * a + mix[1] * b + mix[2] * c)
    };
    let (rows, columns) = ((0..height).step_by(down), (0..width).step_by(across));
    // Terms are scaled before they are summed, which keeps the sums finite.
    let share = 1.0 / (rows.len() * columns.len()) as f64;
    let values = rows.flat_map(|y| columns.clone().filter_map(move |x| level(y, x)));
    let first = values.clone().next()?;
    let add = |(sum, count), value: f64| (sum + (value - first) * share, count + 1_usize);
    let (sum, count) = values.clone().fold((0.0, 0), add);
    let kept = count as f64 * share;
    let mean = first + sum / kept;
    let distances = values.map(|value| (value - mean).abs());
    let (sum, largest) = distances.fold((0.0, 0.0), |(sum, largest), distance| {
        (sum + distance * share, if distance > largest { distance } else { largest })
    });
    Some([mean, sum / kept, largest])
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::Array3;

    #[test]
    fn one_dot_is_not_blank() {
        let mut pixels = Array3::from_elem((99, 99, 1), 0.1);
        let levels = |pixels: &Array3<f64>| {
            let image = Image::F64(pixels.view());
            image.robust_levels(&image.whole(), BRIGHTNESS)
        };
        assert!(levels(&pixels).is_none());
        pixels[[1, 1, 0]] = 0.2;
        assert!(levels(&pixels).is_some());
    }
}
