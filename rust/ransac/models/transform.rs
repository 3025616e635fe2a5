//! Translations, rigid motions, similarities and affine maps, in two and three dimensions.

use nalgebra::{SMatrix, SVector};

use super::prelude::*;
use crate::similarity::{Moments, Similarity};

#[derive(Clone, Copy, PartialEq)]
pub enum Motion {
    Translation,
    Rigid,
    Similarity,
    Affine,
}

/// `target = A source + t`. Parameters: `A` by rows, then `t`.
#[derive(Clone)]
pub struct Transform<const D: usize>(pub Motion);

type Square<V, const D: usize> = [[V; D]; D];

/// The target less the mapped source.
#[inline(always)]
fn miss<V: Lanes, const D: usize>(model: Broadcast<V>, row: Row<V>) -> [V; D] {
    let source = row.array::<D>(0);
    array![i in 0..D => row.at(D + i) - dot_plus(&model.array::<D>(D * i), &source, model.at(D * D + i))]
}

/// Whether the rows span the whole space.
#[inline(always)]
fn is_regular<V: Lanes, const D: usize>(mut matrix: Square<V, D>) -> V::Mask {
    let size = dot_plus(matrix.as_flattened(), matrix.as_flattened(), matrix[0][0].constant(1e-8));
    (size.sqrt() * DEGENERATE).below(eliminate(matrix.as_flattened_mut(), D))
}

/// The turn between two segments, or in 3-D two triangles, and the ratio of their sizes.
#[inline(always)]
fn turn<V: Lanes, const D: usize>(sample: Row<V>) -> (Square<V, D>, V, V::Mask) {
    if D == 2 {
        let [from, to] =
            array![side in 0..2 => minus(sample.array::<2>(4 + 2 * side), sample.array(2 * side))];
        let [cosine, sine] = unit([dot(from, to), area(from, to)]);
        let (rotation, from, to) =
            ([[cosine, -sine], [sine, cosine]], norm_squared(from), norm_squared(to));
        return (
            array![i in 0..D => array![j in 0..D => rotation[i][j]]],
            (to / from).sqrt(),
            from.min(to).above(1e-20),
        );
    }
    let corners = array![side in 0..2 => array![i in 0..3 => sample.array::<3>(6 * i + 3 * side)]];
    let [(from, first), (to, second)] = array![side in 0..2 => triangle_axes(corners[side])];
    let sizes = array![side in 0..2 => norm_squared(entries(array![i in 0..3 => minus(corners[side][i], corners[side][(i + 1) % 3])]))];
    let rotation = product(transposed(to), from);
    (
        array![i in 0..D => array![j in 0..D => rotation[i][j]]],
        (sizes[1] / sizes[0]).sqrt(),
        first & second,
    )
}

/// The linear map that takes the edges of one simplex to those of another.
#[inline(always)]
fn stretch<V: Lanes, const D: usize>(sample: Row<V>) -> (Square<V, D>, V::Mask) {
    let edges = array![i in 0..D => array![side in 0..2 => minus(sample.array::<D>(2 * D * (i + 1) + D * side), sample.array(D * side))]];
    let sound =
        is_regular(array![i in 0..D => edges[i][0]]) & is_regular(array![i in 0..D => edges[i][1]]);
    let mut system = edges;
    eliminate(system.as_flattened_mut().as_flattened_mut(), 2 * D);
    (array![i in 0..D => array![j in 0..D => system[j][1][i]]], sound)
}

fn unpack<const D: usize>(model: &[f64]) -> (SMatrix<f64, D, D>, SVector<f64, D>) {
    (SMatrix::from_row_slice(&model[..D * D]), SVector::from_row_slice(&model[D * D..]))
}

fn pack<const D: usize>(matrix: SMatrix<f64, D, D>, shift: SVector<f64, D>) -> Parameters {
    [matrix.transpose().as_slice(), shift.as_slice()].concat()
}

impl<const D: usize> Geometry for Transform<D> {
    #[inline(always)]
    fn layout(&self) -> Layout {
        let (sample_size, units) = match self.0 {
            Motion::Translation => (1, Units::Shared),
            Motion::Rigid => (D, Units::Shared),
            Motion::Similarity => (D, Units::PerSide),
            Motion::Affine => (D + 1, Units::PerSide),
        };
        Layout {
            widths: [D, D],
            units,
            sample_size,
            parameters: D * D + D,
            codimension: D,
            terms: (1, 2 * D + 1),
            convex: true,
            cost: 40.0,
        }
    }

    #[inline(always)]
    fn solve<V: Lanes<Scalar = f64>>(&self, sample: Row<V>, solutions: &mut Solutions) -> V::Mask {
        let one = sample.at(0).constant(1.0);
        let (matrix, sound) = match self.0 {
            Motion::Translation => (
                array![i in 0..D => array![j in 0..D => one.constant(f64::from(i == j))]],
                one.is_number(),
            ),
            Motion::Affine => stretch::<V, D>(sample),
            motion => {
                let (rotation, scale, sound) = turn::<V, D>(sample);
                (
                    array![i in 0..D => scaled(rotation[i], if motion == Motion::Rigid { one } else { scale })],
                    sound,
                )
            }
        };
        let size = self.layout().sample_size;
        let mut shift = [one.constant(0.0); D];
        for start in (0..size).map(|k| 2 * D * k) {
            let gap =
                array![i in 0..D => sample.at(start + D + i) - dot(matrix[i], sample.array(start))];
            shift = plus_scaled(shift, one.constant(1.0 / size as f64), gap);
        }
        solutions.push(&[matrix.as_flattened(), &shift], sound);
        sound
    }

    #[inline(always)]
    fn error<V: Lanes>(&self, model: Broadcast<V>, row: Row<V>) -> Squared<V> {
        Squared::whole(norm_squared(miss::<V, D>(model, row)))
    }

    #[inline(always)]
    fn terms<V: Lanes<Scalar = f64>>(
        &self,
        model: Broadcast<V>,
        row: Row<V>,
        terms: &mut Terms<V>,
    ) {
        terms.put(0, 0, &[row.at(0).constant(1.0)]);
        terms.put(0, 1, &row.array::<D>(0));
        terms.put(0, 1 + D, &miss::<V, D>(model, row));
    }

    /// The closed-form fit to targets `fraction` of the way from the mapped sources to the real ones.
    fn improve(&self, model: &[f64], gram: &Gram, fraction: f64) -> Option<Parameters> {
        let (old, shift) = unpack::<D>(model);
        let (source_mean, spread) = (gram.mean::<D>(1), gram.scatter::<D>(1, 1));
        let target_mean = old * source_mean + shift + fraction * gram.mean::<D>(1 + D);
        let change = fraction * gram.scatter::<D>(1 + D, 1);
        let matrix = match self.0 {
            Motion::Translation => old,
            Motion::Affine => Some(old + change * spread.try_inverse()?)
                .filter(|&matrix| is_regular::<f64, D>(matrix.into()))?,
            motion => {
                let moments = Moments {
                    source_mean,
                    target_mean,
                    cross: old * spread + change,
                    source_spread: spread.trace(),
                };
                let fit = Similarity::from_moments(&moments, motion == Motion::Similarity, false);
                (fit.scale > 1e-10).then(|| fit.scale * fit.rotation)?
            }
        };
        Some(pack(matrix, target_mean - matrix * source_mean))
    }

    fn moved(&self, model: &[f64], frame: &Frame) -> Parameters {
        let (matrix, shift) = unpack::<D>(model);
        let image = matrix * SVector::from(part::<D>(&frame.centre, 0)) + shift;
        pack(matrix * (frame.scale[D] / frame.scale[0]), frame.point(D, image.into()).into())
    }
}
