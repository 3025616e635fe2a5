//! Where to set out from when there is no start: the model's mean, laid on the mask's moments.

use std::f64::consts::TAU;

use crate::asm::{Contour, Frame, Point};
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

/// Poses of `mean` at every angle: a list for the largest region, and one for the whole mask if
/// that differs, as it does for an object in several pieces.
pub fn poses(
    mask: &Mask,
    mean: &[Point],
    contours: &[Contour],
    runtime: &Runtime,
) -> Result<Vec<Vec<Frame>>> {
    let polygon = |contour: &Contour| contour.indices.iter().map(|&k| mean[k]).collect::<Vec<_>>();
    let parts: Vec<_> =
        contours.iter().map(|contour| Blob::of_polygon(&polygon(contour))).collect();
    let largest = *parts.iter().max_by(|a, b| a.area.total_cmp(&b.area)).expect("checked");
    let region = Blob::of_polygon(&mask.largest_outline(runtime)?);
    let mut matches = vec![(largest, region)];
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
