//! How far to trust a fit: by how much each landmark's surroundings look as they did in training.
//!
//! Descriptors are first whitened by those of random places near the object. What is common
//! everywhere, such as a plain edge, then counts for little, and chance gives a likeness near 0.

use fearless_simd::f32x16;
use ndarray::{Array1, Array2, Array3, Axis};

use super::descriptor::{DIRECTIONS, Descriptor};
use super::examples::{Example, Trial, displaced};
use super::matrix::{Table, lane_products};
use super::prior::Prior;
use super::record::recorded;
use super::search::Search;
use crate::asm::Point;
use crate::image::{LANES, Lanes};
use crate::linalg::{product, symmetric_eigen};
use crate::rng::Rng;
use crate::simd::*;
use crate::{Result, Runtime, dispatch, ensure};

/// The least support of a fit that is `ok`. Good fits rarely fall under 0.75, and searches in
/// unrelated photographs rarely pass 0.4.
const THRESHOLD: f64 = 0.55;

pub struct Judge {
    whitening: Whitening,
    /// Each landmark's mean whitened descriptor, of length 1.
    templates: Table,
    /// The cosine with its template that each landmark reaches in an image not trained on.
    likeness: Array1<f64>,
    /// Each landmark's mean error in training, as a share of the diagonal.
    errors: Array1<f64>,
    threshold: f64,
}
recorded!(Judge { whitening, templates, likeness, errors, threshold });

pub struct Verdict {
    /// The likeness of the whole, where 1 is usual for the object and 0 is chance.
    pub support: f64,
    pub ok: bool,
    pub confidence: Vec<f64>,
}

impl Judge {
    /// `run` is the search whose results will be judged.
    pub fn learn(
        examples: &[Example],
        prior: &Prior,
        pixel: f64,
        run: impl Fn(&mut Search) + Sync,
        rng: &mut Rng,
        runtime: &Runtime,
    ) -> Result<Self> {
        let landmarks = prior.mean.len();
        let trials = Trial::draw(examples, examples.len().clamp(48, 100), 0.03, rng);
        let whitening =
            Whitening::learn(Descriptor::new(0.03, 3, 0.7).no_finer_than(pixel), &trials, prior)?;
        let length = whitening.descriptor.len();
        let results = runtime.map(&trials, 2e3 * landmarks as f64, |trial| {
            let mut search = trial.search(prior, 0.3);
            run(&mut search);
            let (values, inside) = whitening.describe(&trial.solved(prior));
            let usable = |landmark: usize| inside[landmark] && trial.example.marked[landmark];
            let looks = Array2::from_shape_fn((landmarks, length), |(k, i)| {
                if usable(k) { values[k / LANES * length + i][k % LANES] } else { 0.0 }
            });
            Ok((
                trial.errors(&search),
                looks,
                Array1::from_shape_fn(landmarks, |k| f32::from(usable(k))),
            ))
        })?;

        // Each image is compared with the templates of the others, if there are any.
        let images = trials.chunk_by(|a, b| std::ptr::eq(a.example, b.example));
        let mut sums = Array3::zeros((images.clone().count(), landmarks, length));
        let (mut errors, mut counts) =
            (Array1::zeros(landmarks), Array1::from_elem(landmarks, 1e-3));
        let owners = images.enumerate().flat_map(|(image, own)| own.iter().map(move |_| image));
        for (image, (own_errors, looks, usable)) in owners.zip(&results) {
            sums.index_axis_mut(Axis(0), image).scaled_add(1.0, looks);
            errors.scaled_add(1.0 / trials.len() as f64, own_errors);
            counts += usable;
        }
        let (total, mut cosines) = (sums.sum_axis(Axis(0)), Array1::zeros(landmarks));
        for own in sums.outer_iter() {
            let others = if examples.len() > 1 { &total - &own } else { total.clone() };
            cosines += &(unit_rows(others) * own).sum_axis(Axis(1));
        }
        let likeness = (cosines / counts).mapv(|cosine: f32| f64::from(cosine.max(0.0)));
        let templates: Vec<_> = unit_rows(total).outer_iter().map(|row| row.to_vec()).collect();
        Ok(Self {
            whitening,
            templates: Table::new(&templates),
            likeness,
            errors,
            threshold: THRESHOLD,
        })
    }

    pub fn check(&self, prior: &Prior) -> Result<()> {
        let Whitening { descriptor, matrix, offset } = &self.whitening;
        descriptor.check()?;
        let (landmarks, length) = (prior.mean.len(), descriptor.len());
        let complete =
            |list: &Array1<f64>| list.len() == landmarks && list.iter().all(|&v| v >= 0.0);
        let sound = self.templates.holds(landmarks, length)
            && (matrix.dim(), offset.len()) == ((length, length), length)
            && complete(&self.likeness)
            && complete(&self.errors);
        ensure!(sound, "the parts of the judge do not agree");
        Ok(())
    }

    pub fn verdict(&self, search: &Search) -> Verdict {
        let (values, inside) = self.whitening.describe(search);
        let mut cosines = Vec::with_capacity(inside.len() + LANES);
        let groups = values.chunks_exact(self.whitening.descriptor.len());
        for (template, values) in self.templates.groups().zip(groups) {
            cosines.extend(lane_products(template, values).map(f64::from));
        }
        // A landmark counts as much as it can be recognised.
        let (mut found, mut seen, mut all) = (0.0, 0.0, 1e-9);
        for ((cosine, likeness), &inside) in cosines.iter().zip(&self.likeness).zip(&inside) {
            found += likeness * cosine * f64::from(inside);
            seen += likeness * likeness * f64::from(inside);
            all += likeness * likeness;
        }
        // The image's border may cut off a third of the object at no cost.
        let support = found / seen.max(all / 1.5);
        let confidence = |k: usize| {
            let error = (self.errors[k] + 0.5 * search.misses[k]) / 0.01;
            let odds = (2.0 * cosines[k] + 4.0 * support.min(1.05) - 3.5).exp() / error.max(0.01);
            if inside[k] { odds / (1.0 + odds) } else { 0.0 }
        };
        let confidence = (0..inside.len()).map(confidence).collect();
        Verdict { support, ok: support >= self.threshold, confidence }
    }
}

fn unit_rows(rows: Array2<f32>) -> Array2<f32> {
    let lengths = rows.pow2().sum_axis(Axis(1)).sqrt() + 1e-6;
    rows / lengths.insert_axis(Axis(1))
}

/// The map `descriptor · matrix + offset`, followed by a scaling to length 1.
struct Whitening {
    descriptor: Descriptor,
    matrix: Array2<f32>,
    offset: Array1<f32>,
}
recorded!(Whitening { descriptor, matrix, offset });

impl Whitening {
    fn learn(descriptor: Descriptor, trials: &[Trial], prior: &Prior) -> Result<Self> {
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

    /// As [`Descriptor::describe`], at the search's landmarks.
    fn describe(&self, search: &Search) -> (Vec<Lanes>, Vec<bool>) {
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
