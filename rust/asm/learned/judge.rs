//! How far to trust a fit: by how much each landmark's surroundings look as they did in training.
//!
//! Descriptors are first whitened by those of random places near the object. What is common
//! everywhere, such as a plain edge, then counts for little, and chance gives a likeness near 0.

use fearless_simd::f32x16;
use ndarray::{Array1, Array2, Axis};

use super::descriptor::{DIRECTIONS, Descriptor};
use super::examples::{Trial, displaced};
use super::matrix::{Table, lane_products};
use super::prior::{Prior, bumps};
use super::record::recorded;
use super::search::Search;
use crate::asm::Point;
use crate::image::{LANES, Lanes};
use crate::linalg::{product, symmetric_eigen};
use crate::simd::*;
use crate::{Result, Runtime, dispatch, ensure};

/// The least support of a fit that is `ok`. Good fits rarely fall under 0.75. Searches in unrelated
/// photographs rarely pass 0.4, and those that catch only a part of the object 0.6.
const THRESHOLD: f64 = 0.62;

pub struct Judge {
    whitening: Whitening,
    /// Each landmark's mean whitened descriptor, of length 1.
    templates: Table,
    /// The cosine with its template that each landmark reaches in an image not trained on.
    likeness: Array1<f64>,
    /// The error to expect of each landmark, as a share of the diagonal.
    errors: Array1<f64>,
    /// For each of a few regions of the shape, how far each landmark belongs to it.
    regions: Array2<f32>,
    pub threshold: f64,
}
recorded!(Judge { whitening, templates, likeness, errors, regions, threshold });

pub struct Verdict {
    /// The likeness of the whole, where 1 is usual for the object and 0 is chance.
    pub support: f64,
    pub ok: bool,
    pub confidence: Vec<f64>,
}

impl Judge {
    /// Learns the looks. [`Self::calibrate`] adds what depends on the search.
    pub fn learn(trials: &[Trial], prior: &Prior, pixel: f64, runtime: &Runtime) -> Result<Self> {
        let landmarks = prior.mean.len();
        let whitening =
            Whitening::learn(Descriptor::new(0.03, 3, 0.7).no_finer_than(pixel), trials, prior)?;
        let length = whitening.descriptor.len();
        let images: Vec<_> = trials.chunk_by(|a, b| std::ptr::eq(a.example, b.example)).collect();
        let sums = runtime.map(&images, 400.0 * landmarks as f64, |trials| {
            let (mut sum, mut counts) =
                (Array2::zeros((landmarks, length)), Array1::<f32>::zeros(landmarks));
            for trial in *trials {
                let (values, inside) = whitening.describe(&trial.solved(prior));
                for k in (0..landmarks).filter(|&k| inside[k] && trial.example.marked[k]) {
                    let own = ndarray::aview2(&values[k / LANES * length..][..length]);
                    sum.row_mut(k).scaled_add(1.0, &own.column(k % LANES));
                    counts[k] += 1.0;
                }
            }
            Ok((sum, counts))
        })?;

        // Each image is compared with the templates of the others, if there are any.
        let total =
            sums.iter().fold(Array2::zeros((landmarks, length)), |total, own| total + &own.0);
        let (mut cosines, mut counts) =
            (Array1::zeros(landmarks), Array1::from_elem(landmarks, 1e-3));
        for (own, count) in &sums {
            let others = if sums.len() > 1 { &total - own } else { total.clone() };
            cosines += &(unit_rows(others) * own).sum_axis(Axis(1));
            counts += count;
        }
        let likeness = (cosines / counts).mapv(|cosine: f32| f64::from(cosine.max(0.0)));
        // Few or faint landmarks are more easily matched by chance.
        let threshold = (0.6 / likeness.dot(&likeness).cbrt()).clamp(THRESHOLD, 0.75);
        let templates: Vec<_> = unit_rows(total).outer_iter().map(|row| row.to_vec()).collect();
        Ok(Self {
            whitening,
            templates: Table::new(&templates),
            likeness,
            errors: 0.05 * prior.deviations(),
            regions: bumps(&prior.mean, 0.1, 24).pow2().mapv(|share| share as f32),
            threshold,
        })
    }

    /// Adds the errors that the search `run` makes on the trials.
    pub fn calibrate(
        &mut self,
        trials: &[Trial],
        prior: &Prior,
        run: impl Fn(&mut Search) + Sync,
        runtime: &Runtime,
    ) -> Result<()> {
        let errors = runtime.map(trials, 2e3 * prior.mean.len() as f64, |trial| {
            let mut search = trial.search(prior, 0.3);
            run(&mut search);
            Ok(trial.errors(&search))
        })?;
        errors.iter().for_each(|errors| self.errors.scaled_add(1.0 / trials.len() as f64, errors));
        Ok(())
    }

    /// The share of the support that is left when a shape is turned by 15 degrees about its centre.
    pub fn roundness(&self, trials: &[Trial], prior: &Prior) -> f64 {
        let support = |angle: f64| {
            let turned = |trial: &Trial| {
                let mut search = trial.solved(prior);
                search.frame.factor *= Point::cis(angle);
                self.verdict(&search).support
            };
            trials.iter().step_by(4).map(turned).sum::<f64>()
        };
        (support(0.26) + support(-0.26)) / (2.0 * support(0.0)).max(1e-9)
    }

    pub fn check(&self, prior: &Prior) -> Result<()> {
        let Whitening { descriptor, matrix, offset } = &self.whitening;
        descriptor.check()?;
        let (landmarks, length) = (prior.mean.len(), descriptor.len());
        let complete =
            |list: &Array1<f64>| list.len() == landmarks && list.iter().all(|&v| v >= 0.0);
        let sound = self.templates.holds(landmarks, length)
            && (matrix.dim(), offset.len()) == ((length, length), length)
            && self.regions.ncols() == landmarks
            && self.regions.iter().all(|&share| share >= 0.0)
            && complete(&self.likeness)
            && complete(&self.errors);
        ensure!(sound, "the parts of the judge do not agree");
        Ok(())
    }

    /// The odds of a confidence are those of a log-linear model of the error, whose terms rank the
    /// errors on every kind of object tried.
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
        let overall = cosines[..inside.len()].iter().sum::<f64>() / inside.len() as f64;
        let evidence = 1.25 * overall + 4.0 * support.min(0.8) - 3.3;
        let disputes = self.smoothed(search.disputes());
        let confidence = |k: usize| {
            let strain = (search.shape[k] - search.prior.mean[k]).norm_sqr().sqrt();
            let error = self.errors[k] + f64::from(disputes[k]) + 0.05 * strain;
            let odds = (evidence + 1.25 * cosines[k]).exp() / (100.0 * error + 1e-3);
            if inside[k] { odds / (1.0 + odds) } else { 0.0 }
        };
        let confidence = (0..inside.len()).map(confidence).collect();
        Verdict { support, ok: support >= self.threshold, confidence }
    }

    /// Each landmark's value averaged with those of its region: neighbours err together.
    fn smoothed(&self, values: Array1<f32>) -> Array1<f32> {
        let mut smoothed = Array1::zeros(values.len());
        for region in self.regions.outer_iter() {
            smoothed.scaled_add(region.dot(&values) / (region.sum() + 1e-9), &region);
        }
        smoothed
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
