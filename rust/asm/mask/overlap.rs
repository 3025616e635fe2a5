//! How a polygon lies on a mask: the pixels on which they disagree, and the gaps between borders.

use super::polygon;
use crate::asm::{Contour, Point};
use crate::shape::mask::Mask;
use crate::shape::outline::{length, sides, signed_area};

/// The pixel centres inside a shape's contours, by the even-odd rule.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overlap {
    pub inside: usize,
    /// Those of them that the mask has set.
    pub shared: usize,
}

impl Overlap {
    /// Counts every `stride`th row, and multiplies by that.
    pub fn of(mask: &Mask, shape: &[Point], contours: &[Contour], stride: usize) -> Self {
        let ceiling = |value: f64, most: usize| {
            let value = value.clamp(0.0, most as f64);
            value as usize + usize::from((value as usize as f64) < value)
        };
        let mut crossings = Vec::new();
        for (from, to) in contours.iter().flat_map(|contour| sides(&contour.indices)) {
            let (a, b) = (shape[from], shape[to]);
            let (top, bottom) = if a.im < b.im { (a, b) } else { (b, a) };
            let slope = (bottom.re - top.re) / (bottom.im - top.im);
            let first = ceiling(top.im, mask.height).next_multiple_of(stride);
            for y in (first..ceiling(bottom.im, mask.height)).step_by(stride) {
                let x = ceiling(top.re + slope * (y as f64 - top.im), mask.width);
                crossings.push((y as u64) << 32 | x as u64);
            }
        }
        crossings.sort_unstable();
        let mut overlap = Self::default();
        for &[left, right] in crossings.as_chunks().0 {
            let (y, left, right) =
                ((left >> 32) as usize, left as u32 as usize, right as u32 as usize);
            overlap.inside += stride * (right - left);
            overlap.shared += stride * (mask.count_before(right, y) - mask.count_before(left, y));
        }
        overlap
    }

    /// The pixels that are in only one of the two.
    pub fn cost(&self, mask: &Mask) -> usize {
        (self.inside + mask.area).saturating_sub(2 * self.shared)
    }
}

/// A point on a side of the polygon, and how far the mask's border lies beyond it.
pub struct Probe {
    /// The side's two landmarks, and the share of the way from the first.
    pub ends: [usize; 2],
    pub along: f64,
    /// Of unit length, out of the polygon.
    pub normal: Point,
    /// The length of the side that it stands for.
    pub span: f64,
    pub gap: f64,
}

/// Probes about `spacing` apart, which look up to `reach` away. None lies outside the mask's frame.
pub fn probes(
    mask: &Mask,
    shape: &[Point],
    contours: &[Contour],
    spacing: f64,
    reach: f64,
) -> Vec<Probe> {
    let polygons: Vec<Vec<_>> = contours.iter().map(|contour| polygon(shape, contour)).collect();
    let mut probes = Vec::new();
    for (number, (contour, polygon)) in contours.iter().zip(&polygons).enumerate() {
        let around = |&other: &usize| other != number && encloses(&polygons[other], polygon[0]);
        let is_hole = (0..polygons.len()).filter(around).count() % 2 == 1;
        let outwards = if (signed_area(polygon) > 0.0) == is_hole { Point::I } else { -Point::I };
        for (from, to) in sides(&contour.indices) {
            let side = shape[to] - shape[from];
            let count = (length(side) / spacing).ceil().min(1000.0);
            let (normal, span) = (outwards * side / length(side), length(side) / count);
            for along in (0..count as usize).map(|step| (step as f64 + 0.5) / count) {
                let gap = gap(mask, shape[from] + side * along, normal, reach);
                probes.extend(gap.map(|gap| Probe { ends: [from, to], along, normal, span, gap }));
            }
        }
    }
    probes
}

fn encloses(polygon: &[Point], at: Point) -> bool {
    let crosses = |&(a, b): &(Point, Point)| {
        (a.im > at.im) != (b.im > at.im)
            && at.re < a.re + (b.re - a.re) * (at.im - a.im) / (b.im - a.im)
    };
    sides(polygon).filter(crosses).count() % 2 == 1
}

/// From a set pixel, the way out along `normal`; from a clear one, minus the way in against it.
fn gap(mask: &Mask, at: Point, normal: Point, reach: f64) -> Option<f64> {
    let framed = |value: f64, side: usize| (-0.5..side as f64 - 0.5).contains(&value);
    if !framed(at.re, mask.width) || !framed(at.im, mask.height) {
        return None;
    }
    let (mut near, mut near_level) = (0.0, level(mask, at));
    let sign = 1f64.copysign(near_level);
    while near < reach {
        let far = 1.2 * near + 1.0;
        let far_level = level(mask, at + normal * (sign * far));
        if far_level * sign < 0.0 {
            return Some(sign * (near + (far - near) * near_level / (near_level - far_level)));
        }
        (near, near_level) = (far, far_level);
    }
    Some(sign * reach)
}

/// The mask between pixels, from -0.5 where it is clear to 0.5 where it is set.
#[inline]
fn level(mask: &Mask, at: Point) -> f64 {
    // The shift makes the cast round down, also just beyond the first row and column.
    let (x, y) = ((at.re + 1.0) as isize - 1, (at.im + 1.0) as isize - 1);
    let mix = |a: f64, b: f64, share: f64| a + (b - a) * share;
    let row = |y| mix(mask.is_set(x, y).into(), mask.is_set(x + 1, y).into(), at.re - x as f64);
    mix(row(y), row(y + 1), at.im - y as f64) - 0.5
}
