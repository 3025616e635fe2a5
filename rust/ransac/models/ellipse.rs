//! Ellipses, with the true distance to the curve.

use super::prelude::*;

/// Parameters: the centre, the half-axes with the larger first, and that axis's unit direction.
#[derive(Clone)]
pub struct Ellipse;

/// The signed distance of a row from the curve, and in the ellipse's own axes the nearest point's
/// `(cos t, sin t)` and the normal there.
///
/// Each step projects the row onto the osculating circle, which converges from any start. The
/// early test, in single precision, makes do with fewer steps.
#[inline(always)]
fn nearest<V: Lanes>(model: Broadcast<V>, row: Row<V>) -> (V, [V; 2], [V; 2]) {
    let (offset, [a, b], major) =
        (minus(row.array(0), model.array(0)), model.array(2), model.array(4));
    let signed = [dot(major, offset), area(major, offset)];
    let (point, axes) = ([signed[0].abs() + 1e-18, signed[1].abs() + 1e-18], [a, b]);
    let (inverse, focal) = ([a.recip(), b.recip()], a * a - b * b);
    // Start straight out from the centre, but deep inside no nearer to the tip than the answer is
    // on the major axis: the steps leave the tip only slowly.
    let radial = unit(array![i in 0..2 => point[i] * inverse[i]]);
    let cosine = radial[0].min(point[0] * a / focal.abs());
    let mut t = [cosine, (-cosine * cosine + 1.0).abs().sqrt().max(radial[1])];
    for _ in 0..if size_of::<V::Scalar>() == 4 { 2 } else { 4 } {
        let centre =
            [focal * inverse[0] * t[0] * t[0] * t[0], -focal * inverse[1] * t[1] * t[1] * t[1]];
        let (spoke, towards) = (minus([a * t[0], b * t[1]], centre), minus(point, centre));
        let foot =
            plus_scaled(centre, (norm_squared(spoke) / norm_squared(towards)).sqrt(), towards);
        t = unit(
            array![i in 0..2 => (foot[i] * inverse[i]).max(a.constant(1e-9)).min(a.constant(1.0))],
        );
    }
    let normal = unit([b * t[0], a * t[1]]);
    let distance = dot(normal, array![i in 0..2 => point[i] - axes[i] * t[i]]);
    (
        distance,
        array![i in 0..2 => t[i].copysign(signed[i])],
        array![i in 0..2 => normal[i].copysign(signed[i])],
    )
}

impl Geometry for Ellipse {
    #[inline(always)]
    fn layout(&self) -> Layout {
        Layout {
            widths: [2, 0],
            units: Units::Shared,
            sample_size: 5,
            parameters: 6,
            codimension: 1,
            terms: (1, 6),
            convex: false,
            cost: 120.0,
        }
    }

    #[inline(always)]
    fn solve<V: Lanes<Scalar = f64>>(&self, sample: Row<V>, solutions: &mut Solutions) -> V::Mask {
        // The conic a x² + b x y + c y² + d x + e y = 0 about the first point, at unit size.
        let first = sample.array::<2>(0);
        let chords = array![i in 0..4 => minus(sample.array(2 * i + 2), first)];
        let size = (norm_squared(chords[0]) + norm_squared(chords[1])).sqrt();
        let equations = array![i in 0..4 => {
            let [x, y] = scaled(chords[i], size.recip());
            [x * x, x * y, y * y, x, y]
        }];
        let ([[a, b, c, d, e]], sound) = null_space::<V, 4, 5, 1>(equations);
        let determinant = a * c * 4.0 - b * b;
        let centre = scaled([b * e - c * d * 2.0, b * d - a * e * 2.0], determinant.recip());
        let level = (dot([d, e], centre) * -0.5).recip();
        let ([steep, flat], [x, y]) = eigen_2x2(a * level, c * level, b * level * 0.5);
        let (axes, sound) = ([size / flat.sqrt(), size / steep.sqrt()], sound & size.above(1e-10));
        let is_ellipse = (steep * (DEGENERATE * DEGENERATE)).below(flat) & flat.above(0.0);
        solutions.push(&[&plus_scaled(first, size, centre), &axes, &[y, -x]], sound & is_ellipse);
        sound
    }

    #[inline(always)]
    fn error<V: Lanes>(&self, model: Broadcast<V>, row: Row<V>) -> Squared<V> {
        Squared::of(nearest(model, row).0)
    }

    /// The unknowns are, in the ellipse's own axes, a shift and a symmetric change of the matrix
    /// that maps the unit circle onto it. Unlike an angle, that is defined for a circle too.
    #[inline(always)]
    fn terms<V: Lanes<Scalar = f64>>(
        &self,
        model: Broadcast<V>,
        row: Row<V>,
        terms: &mut Terms<V>,
    ) {
        let (distance, t, n) = nearest(model, row);
        terms.put(
            0,
            0,
            &[n[0], n[1], n[0] * t[0], n[1] * t[1], n[0] * t[1] + n[1] * t[0], -distance],
        );
    }

    fn improve(&self, model: &[f64], gram: &Gram, fraction: f64) -> Option<Parameters> {
        let (step, [x, y, a, b, cosine, sine]) = (gram.step(fraction)?, part(model, 0));
        let outwards = |[u, v]: [f64; 2]| [cosine * u - sine * v, sine * u + cosine * v];
        let (axes, major) =
            eigen_2x2((a + step[2]).max(0.2 * a), (b + step[3]).max(0.2 * b), step[4]);
        let centre = plus_scaled([x, y], 1.0, outwards([step[0], step[1]]));
        Some([centre, [axes[0], axes[1].max(0.2 * b).min(axes[0])], unit(outwards(major))].concat())
    }

    fn moved(&self, model: &[f64], frame: &Frame) -> Parameters {
        [
            frame.point::<2>(0, part(model, 0)),
            scaled(part(model, 2), frame.scale[0]),
            part(model, 4),
        ]
        .concat()
    }
}
