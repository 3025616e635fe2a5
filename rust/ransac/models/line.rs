//! Lines in the plane and in space.

use super::prelude::*;

/// Parameters: a point, then a unit direction.
#[derive(Clone)]
pub struct Line<const D: usize>;

impl<const D: usize> Geometry for Line<D> {
    #[inline(always)]
    fn layout(&self) -> Layout {
        Layout {
            widths: [D, 0],
            units: Units::Shared,
            sample_size: 2,
            parameters: 2 * D,
            codimension: D - 1,
            terms: (1, D + 1),
            convex: true,
            cost: 25.0,
        }
    }

    #[inline(always)]
    fn solve<V: Lanes<Scalar = f64>>(&self, sample: Row<V>, solutions: &mut Solutions) -> V::Mask {
        let point = sample.array::<D>(0);
        let along = minus(sample.array(D), point);
        let sound = norm_squared(along).above(1e-20);
        solutions.push(&[&point, &unit(along)], sound);
        sound
    }

    #[inline(always)]
    fn error<V: Lanes>(&self, model: Broadcast<V>, row: Row<V>) -> Squared<V> {
        if D == 2 {
            let normal = [-model.at(3), model.at(2)];
            Squared::of(dot_plus(&normal, &row.array::<2>(0), -dot(normal, model.array(0))))
        } else {
            Squared::whole(norm_squared(cross(minus(row.array(0), model.array(0)), model.array(3))))
        }
    }

    #[inline(always)]
    fn terms<V: Lanes<Scalar = f64>>(
        &self,
        model: Broadcast<V>,
        row: Row<V>,
        terms: &mut Terms<V>,
    ) {
        terms.put(0, 0, &[row.at(0).constant(1.0)]);
        terms.put(0, 1, &minus(row.array::<D>(0), model.array(0)));
    }

    fn improve(&self, model: &[f64], gram: &Gram, fraction: f64) -> Option<Parameters> {
        let [_, longest] = gram.extreme_axes::<D>()?;
        let point = plus_scaled(part(model, 0), fraction, gram.mean::<D>(1).into());
        Some([point, turned_towards(part(model, D), longest, fraction)].concat())
    }

    fn moved(&self, model: &[f64], frame: &Frame) -> Parameters {
        [frame.point::<D>(0, part(model, 0)), upright(unit(part(model, D)))].concat()
    }
}
