//! Descriptors whitened by those of random places near the object. What is common everywhere, such
//! as a plain edge, then counts for little, and two unrelated places have a cosine near 0.

use fearless_simd::f32x16;
use ndarray::{Array1, Array2, Axis};

use super::descriptor::{DIRECTIONS, Descriptor};
use super::examples::{Trial, displaced};
use super::prior::Prior;
use super::record::recorded;
use super::search::Search;
use crate::asm::Point;
use crate::image::{LANES, Lanes};
use crate::linalg::{product, symmetric_eigen};
use crate::simd::*;
use crate::{Result, dispatch, ensure};

/// The map `descriptor · matrix + offset`, followed by a scaling to length 1.
pub struct Whitening {
    pub descriptor: Descriptor,
    matrix: Array2<f32>,
    offset: Array1<f32>,
}
recorded!(Whitening { descriptor, matrix, offset });

impl Whitening {
    pub fn learn(descriptor: Descriptor, trials: &[Trial], prior: &Prior) -> Result<Self> {
        let mut places = Array2::zeros((0, descriptor.len()));
        for trial in trials {
            let (Search { view, frame, shape, .. }, mut rng) =
                (trial.solved(prior), trial.rng.clone());
            let turned = displaced(frame, [0.0, 0.0, std::f64::consts::PI], &mut rng);
            let back = turned.inverse().after(&frame);
            let points = [(); LANES].map(|()| {
                let offset = Point::new(rng.normal(), rng.normal()) * descriptor.cell;
                back.apply(shape[rng.below(shape.len())] + offset)
            });
            let (values, _) = descriptor.describe(&view, turned, &points);
            places
                .append(Axis(0), ndarray::aview2(&values).t().mapv(f64::from).view())
                .expect("sized");
        }
        let centre = places.sum_axis(Axis(0)) / places.nrows() as f64;
        places -= &centre;
        let covariance = product(places.t(), places.view()) / places.nrows() as f64;
        let (variances, axes) = symmetric_eigen(covariance.view())?;
        let shrunken = &variances + (variances.sum() / variances.len() as f64 + 1e-9);
        let matrix = &axes.t() / &shrunken.sqrt();
        let offset = centre.dot(&matrix).mapv(|value| -value as f32);
        Ok(Self {
            descriptor,
            matrix: matrix.as_standard_layout().mapv(|value| value as f32),
            offset,
        })
    }

    pub fn check(&self) -> Result<()> {
        self.descriptor.check()?;
        let length = self.descriptor.len();
        let sound = (self.matrix.dim(), self.offset.len()) == ((length, length), length);
        ensure!(sound, "the parts of the whitening do not agree");
        Ok(())
    }

    /// As [`Descriptor::describe`], at the search's landmarks.
    pub fn describe(&self, search: &Search) -> (Vec<Lanes>, Vec<bool>) {
        let (values, inside) = self.descriptor.describe(&search.view, search.frame, &search.shape);
        let mut white = vec![[0.0; LANES]; values.len()];
        let length = self.descriptor.len();
        dispatch!(simd => for (values, white) in values.chunks(length).zip(white.chunks_mut(length)) {
            self.apply(simd, values, white);
        });
        (white, inside)
    }

    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, values: &[Lanes], white: &mut [Lanes]) {
        const BLOCK: usize = DIRECTIONS;
        let weights = self.matrix.as_slice().expect("in standard order").as_chunks::<BLOCK>().0;
        let blocks = values.len() / BLOCK;
        let mut square = f32x16::splat(simd, 1e-6);
        for (block, out) in white.as_chunks_mut::<BLOCK>().0.iter_mut().enumerate() {
            let mut sums = [square; BLOCK];
            for i in 0..BLOCK {
                sums[i] = f32x16::splat(simd, self.offset[block * BLOCK + i]);
            }
            for (row, value) in values.iter().enumerate() {
                let (value, weights) =
                    (f32x16::load_array_ref(simd, value), &weights[row * blocks + block]);
                for i in 0..BLOCK {
                    sums[i] = value.mul_add(weights[i], sums[i]);
                }
            }
            for i in 0..BLOCK {
                square = sums[i].mul_add(sums[i], square);
                sums[i].store_array(&mut out[i]);
            }
        }
        let scale = square.sqrt().recip();
        for value in white {
            (f32x16::load_array_ref(simd, value) * scale).store_array(value);
        }
    }
}
