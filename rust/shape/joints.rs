//! Polar coordinates about joints (Heap and Hogg, 1996).
//!
//! A member of a joint has a radius and an angle about its pivot. *Unrolling* a shape puts the
//! member where it lies in the mean shape, plus its change of radius along the radius there, plus
//! its change of angle times the mean radius at right angles to that. A swing so becomes a straight
//! line, which one linear mode describes; *rolling* undoes it.

use std::f64::consts::{PI, TAU};

use ndarray::{ArrayView3, ArrayViewMut3};

use super::outline::{Point, length};
use super::set::{Shapes, fill_rows, is_present, values_mut};
use crate::{Result, Runtime, ensure};

/// `[member, pivot, reference]`. A list has each link after those that place its other two.
pub type Link = [usize; 3];

/// The links of a model, with their geometry in its mean shape.
#[derive(Clone, Debug, Default)]
pub struct Joints(Vec<Arm>);

#[derive(Clone, Copy, Debug)]
struct Arm {
    link: Link,
    pivot: Point,
    radius: f64,
    /// The member's direction from the pivot, and that direction relative to the reference's.
    direction: Point,
    turn: Point,
    /// The angle from that direction to the middle of the swing. Angles are cut opposite it.
    middle: f64,
}

fn point<const D: usize>(shape: &[[f64; D]], index: usize) -> Point {
    Point::new(shape[index][0], shape[index][1])
}

fn put<const D: usize>(shape: &mut [[f64; D]], index: usize, point: Point) {
    (shape[index][0], shape[index][1]) = (point.re, point.im);
}

fn unit(vector: Point) -> Point {
    if length(vector) > 0.0 { vector / length(vector) } else { Point::ONE }
}

/// The direction from which a link's angle is measured.
fn axis<const D: usize>(shape: &[[f64; D]], [_, pivot, reference]: Link) -> Point {
    unit(point(shape, reference) - point(shape, pivot))
}

/// The member as seen from the pivot, with the reference along the real axis.
fn seen<const D: usize>(shape: &[[f64; D]], link @ [member, pivot, _]: Link) -> Point {
    (point(shape, member) - point(shape, pivot)) * axis(shape, link).conj()
}

/// The angle, give or take a turn, that is within half a turn of `middle`.
fn angle_near(angle: f64, middle: f64) -> f64 {
    if (angle - middle).abs() > PI { angle - TAU.copysign(angle - middle) } else { angle }
}

/// The direction opposite the widest gap between the angles, which are left sorted.
fn middle_of_swing(angles: &mut [f64]) -> f64 {
    angles.sort_unstable_by(f64::total_cmp);
    let around = (angles[angles.len() - 1] - TAU, angles[0]);
    let gaps = angles.windows(2).map(|pair| (pair[0], pair[1]));
    let (from, to) = gaps.fold(around, |a, b| if b.1 - b.0 > a.1 - a.0 { b } else { a });
    angle_near((from + to) / 2.0 + PI, 0.0)
}

impl Joints {
    pub fn new<const D: usize>(links: &[Link], middles: &[f64], mean: &[[f64; D]]) -> Result<Self> {
        check_links::<D>(links, mean.len())?;
        let arm = |(&link @ [member, pivot, _], &middle): (&Link, &f64)| {
            let (pivot, seen) = (point(mean, pivot), seen(mean, link));
            ensure!(
                length(seen) > 0.0,
                "joints: landmark {member} lies on its pivot; leave it out of the members"
            );
            let direction = unit(point(mean, member) - pivot);
            Ok(Arm { link, pivot, radius: length(seen), direction, turn: unit(seen), middle })
        };
        links.iter().zip(middles).map(arm).collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn members(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|arm| arm.link[0])
    }

    /// Fills the gaps of a shape in the model's frame from the mean. Members keep to their pivots.
    pub fn fill<const D: usize>(&self, shape: &mut [[f64; D]], mean: &[[f64; D]]) {
        let gaps: Vec<_> = shape.iter().map(|point| !is_present(point)).collect();
        (0..shape.len()).filter(|&index| gaps[index]).for_each(|index| shape[index] = mean[index]);
        for &Arm { link: link @ [member, pivot, _], radius, turn, .. } in &self.0 {
            if gaps[member] {
                put(shape, member, point(shape, pivot) + axis(shape, link) * turn * radius);
            }
        }
    }

    pub fn unroll<const D: usize>(&self, shape: &mut [[f64; D]]) {
        for arm in self.0.iter().rev() {
            let swung = seen(shape, arm.link) * arm.turn.conj();
            let straight =
                Point::new(length(swung), arm.radius * angle_near(swung.arg(), arm.middle));
            put(shape, arm.link[0], arm.pivot + arm.direction * straight);
        }
    }

    pub fn roll<const D: usize>(&self, shape: &mut [[f64; D]]) {
        for &Arm {
            link: link @ [member, pivot, _], radius, direction, turn, pivot: rest, ..
        } in &self.0
        {
            let straight = (point(shape, member) - rest) * direction.conj();
            let swung = Point::from_polar(straight.re, straight.im / radius);
            put(shape, member, point(shape, pivot) + axis(shape, link) * turn * swung);
        }
    }
}

fn check_links<const D: usize>(links: &[Link], landmarks: usize) -> Result<()> {
    ensure!(D == 2 || links.is_empty(), "joints turn in a plane; give 2-D shapes");
    ensure!(
        links.as_flattened().iter().all(|&index| index < landmarks),
        "joints name a landmark beyond the {landmarks} that there are; count from 0"
    );
    Ok(())
}

/// Writes aligned shapes to `out`, unrolled about their own mean, which is also the mean of `out`.
///
/// Gives for each link the angle from that mean to the middle of its swing.
pub fn unroll_set(
    aligned: ArrayView3<f64>,
    links: &[Link],
    out: ArrayViewMut3<f64>,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let shapes = Shapes::<2>::new(aligned, "shapes")?;
    check_links::<2>(links, shapes.landmarks)?;
    ensure!(shapes.count() > 0, "shapes is empty; give one shape or more");
    let count = shapes.count() as f64;
    let average = |index| shapes.iter().map(|shape| point(shape, index)).sum::<Point>() / count;
    let mut mean: Vec<_> = (0..shapes.landmarks).map(average).map(|p| [p.re, p.im]).collect();
    let swings = runtime.map(links, 60.0 * count, |&link| {
        let views = shapes.iter().map(|shape| seen(shape, link));
        let mut angles: Vec<_> = views.clone().map(Point::arg).collect();
        let middle = middle_of_swing(&mut angles);
        let angle = angles.iter().map(|&angle| angle_near(angle, middle)).sum::<f64>() / count;
        let radius = views.map(length).sum::<f64>() / count;
        Ok((Point::from_polar(radius, angle), middle - angle))
    })?;
    let (offsets, middles): (Vec<_>, Vec<_>) = swings.into_iter().unzip();
    for (&link @ [member, pivot, _], offset) in links.iter().zip(offsets) {
        let place = point(&mean, pivot) + axis(&mean, link) * offset;
        put(&mut mean, member, place);
    }
    let joints = Joints::new(links, &middles, &mean)?;
    let time = shapes.pass_time() + 40.0 * links.len() as f64;
    fill_rows(values_mut(out), shapes.count(), time, runtime, |index, out| {
        out.copy_from_slice(shapes.get(index).as_flattened());
        joints.unroll(out.as_chunks_mut::<2>().0);
        Ok(())
    })?;
    Ok(middles)
}
