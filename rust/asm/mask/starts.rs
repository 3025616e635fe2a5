//! Where to set out from when there is no start: the model's mean, laid on the mask's moments.

use std::f64::consts::TAU;

use super::polygon;
use crate::asm::{Contour, Frame, Point, centroid};
use crate::shape::mask::Mask;
use crate::shape::outline::{sides, signed_area};
use crate::{Result, Runtime};

const TURNS: usize = 36;

/// The area and the centroid of a region.
#[derive(Clone, Copy)]
struct Blob {
    area: f64,
    centre: Point,
}

impl Blob {
    fn of_polygon(corners: &[Point]) -> Self {
        let (area, origin) = (signed_area(corners), corners[0]);
        let triangle =
            |(a, b): (Point, Point)| (a + b - 2.0 * origin) * ((a - origin).conj() * (b - a)).im;
        let centre = origin + sides(corners).map(triangle).sum::<Point>() / (6.0 * area);
        Self { area: area.abs(), centre }
    }

    fn of_mask(mask: &Mask) -> Self {
        let runs = (0..mask.height).flat_map(|y| mask.runs(y).map(move |run| (run, y as f64)));
        let moments = runs.map(|(run, y)| {
            Point::new((run.start + run.end - 1) as f64 / 2.0, y) * run.len() as f64
        });
        Self { area: mask.area as f64, centre: moments.sum::<Point>() / mask.area as f64 }
    }
}

/// Poses of `mean` at every angle, in a list for each guess at the object: the largest region, that
/// region continued beyond the frame if it meets it, and all the pieces if there are several.
pub fn poses(
    mask: &Mask,
    mean: &[Point],
    contours: &[Contour],
    runtime: &Runtime,
) -> Result<Vec<Vec<Frame>>> {
    let parts: Vec<_> =
        contours.iter().map(|contour| Blob::of_polygon(&polygon(mean, contour))).collect();
    let largest = *parts.iter().max_by(|a, b| a.area.total_cmp(&b.area)).expect("checked");
    let border = mask.largest_outline(runtime)?;
    let region = Blob::of_polygon(&border);
    let mut matches = vec![(largest, region)];
    let is_cut = |at: &Point| {
        at.re.min(at.im) < 0.0
            || at.re + 1.0 > mask.width as f64
            || at.im + 1.0 > mask.height as f64
    };
    let cut: Vec<_> = border.into_iter().filter(is_cut).collect();
    if !cut.is_empty() {
        // A hidden part of that share of the visible area pulls the centre as far towards the cut.
        let outwards = centroid(&cut) - region.centre;
        let grown = |share: f64| Blob {
            area: region.area * (1.0 + share),
            centre: region.centre + outwards * share,
        };
        matches.extend([0.3, 0.7].map(|share| (largest, grown(share))));
    }
    if mask.area as f64 > 1.1 * region.area {
        let area: f64 = parts.iter().map(|part| part.area).sum();
        let centre = parts.iter().map(|part| part.centre * part.area).sum::<Point>() / area;
        matches.push((Blob { area, centre }, Blob::of_mask(mask)));
    }
    let turns = |(own, seen): (Blob, Blob)| {
        let pose = |turn: usize| {
            let factor =
                Point::from_polar((seen.area / own.area).sqrt(), TAU * turn as f64 / TURNS as f64);
            Frame { factor, origin: seen.centre - factor * own.centre }
        };
        (0..TURNS).map(pose).collect()
    };
    Ok(matches.into_iter().map(turns).collect())
}
