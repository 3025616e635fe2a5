//! Projective maps of the plane.

use super::prelude::*;

/// Parameters: the matrix, by rows.
#[derive(Clone)]
pub struct Homography;

/// For four points: the lines through pairs of the first three, the signed areas of the four
/// triangles, and whether no three points are aligned.
#[inline(always)]
fn basis<V: Lanes>(points: [[V; 2]; 4]) -> (Matrix<V>, [V; 4], V::Mask) {
    let lines = cofactors(array![i in 0..3 => homogeneous(points[i])]);
    let [a, b, c] = apply_to_point(lines, points[3]);
    let areas = [a, b, c, a + b + c];
    let least = a.abs().min(b.abs()).min(c.abs().min(areas[3].abs()));
    (lines, areas, spans(minus(points[2], points[0]), minus(points[3], points[1]), least * least))
}

impl Geometry for Homography {
    #[inline(always)]
    fn layout(&self) -> Layout {
        Layout {
            widths: [2, 2],
            units: Units::PerSide,
            sample_size: 4,
            parameters: 9,
            codimension: 2,
            terms: (2, 9),
            convex: false,
            cost: 25.0,
        }
    }

    /// Maps the sources to the projective basis and that to the targets, with no elimination.
    #[inline(always)]
    fn solve<V: Lanes<Scalar = f64>>(&self, sample: Row<V>, solutions: &mut Solutions) -> V::Mask {
        let targets = array![i in 0..4 => sample.array(4 * i + 2)];
        let (lines, from, first) = basis(array![i in 0..4 => sample.array(4 * i)]);
        let (_, to, second) = basis(targets);
        // A view of a plane keeps the orientation of every triangle; in a mirror it flips every one.
        let turns = array![i in 0..4 => from[i] * to[i]];
        let plausible =
            (turns[0] * turns[1]).min(turns[0] * turns[2]).min(turns[0] * turns[3]).above(0.0);
        let weighted = array![i in 0..3 => scaled(homogeneous(targets[i]), to[i] * from[(i + 1) % 3] * from[(i + 2) % 3])];
        let matrix = unit(entries(product(transposed(weighted), lines)));
        solutions.push(&[&matrix], solutions.wanted::<V>(first & second, plausible));
        first & second
    }

    #[inline(always)]
    fn error<V: Lanes>(&self, model: Broadcast<V>, row: Row<V>) -> Squared<V> {
        let [u, v, w] = apply_to_point(rows(model.array(0)), row.array(0));
        Squared {
            numerator: norm_squared(plus_scaled([u, v], -w, row.array(2))),
            denominator: w * w,
        }
    }

    /// The unknowns are a small homography applied after the model, so no entry has to be fixed.
    #[inline(always)]
    fn terms<V: Lanes<Scalar = f64>>(
        &self,
        model: Broadcast<V>,
        row: Row<V>,
        terms: &mut Terms<V>,
    ) {
        let [u, v, w] = apply_to_point(rows(model.array(0)), row.array(0));
        let ([u, v], zero, one) = (scaled([u, v], w.recip()), w.constant(0.0), w.constant(1.0));
        terms.put(0, 0, &[u, v, one, zero, zero, zero, -u * u, -u * v, u - row.at(2)]);
        terms.put(1, 0, &[zero, zero, zero, u, v, one, -u * v, -v * v, v - row.at(3)]);
    }

    fn improve(&self, model: &[f64], gram: &Gram, fraction: f64) -> Option<Parameters> {
        let step = gram.step(fraction)?;
        let change =
            array![k in 0..9 => f64::from(k / 3 == k % 3) + if k < 8 { step[k] } else { 0.0 }];
        let matrix = unit(entries(product(rows(change), rows(part(model, 0)))));
        let determinant = dot(part(&matrix, 0), cross(part(&matrix, 3), part(&matrix, 6)));
        (determinant.abs() > DEGENERATE * DEGENERATE).then(|| matrix.to_vec())
    }

    /// The last entry becomes 1, unless it is 0.
    fn moved(&self, model: &[f64], frame: &Frame) -> Parameters {
        let matrix = entries(product(
            product(frame.matrix(2), rows(part(model, 0))),
            frame.inverse().matrix(0),
        ));
        let divided = matrix.map(|entry| entry / matrix[8]);
        if divided.iter().all(|entry| entry.is_finite()) { divided } else { matrix }.to_vec()
    }
}
