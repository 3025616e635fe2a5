//! How far to trust a fit: by how much each landmark's surroundings look as they did in training.

use ndarray::{Array1, Array2, Axis};

use super::descriptor::Descriptor;
use super::examples::Trial;
use super::matrix::{Table, lane_products};
use super::prior::{Prior, bumps};
use super::record::recorded;
use super::search::Search;
use super::whitening::Whitening;
use crate::asm::{Frame, Point};
use crate::image::LANES;
use crate::{Result, Runtime, ensure};

/// The least support of a fit that is `ok`. Good fits rarely fall under 0.75. Searches in unrelated
/// photographs rarely pass 0.4, and those that catch only a part of the object 0.6.
const THRESHOLD: f64 = 0.62;
/// The same for its weaker regions.
const REGIONAL_THRESHOLD: f64 = 0.52;
/// The mean cosine that a search in noise does not reach.
const CHANCE: f64 = 0.25;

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
    threshold: f64,
    regional_threshold: f64,
}
recorded!(Judge { whitening, templates, likeness, errors, regions, threshold, regional_threshold });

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
        let usual = likeness.dot(&likeness) / (likeness.sum() + 1e-9);
        let templates: Vec<_> = unit_rows(total).outer_iter().map(|row| row.to_vec()).collect();
        let mut judge = Self {
            whitening,
            templates: Table::new(&templates),
            likeness,
            errors: 0.05 * prior.deviations(),
            regions: bumps(&prior.mean, 0.1, 24).pow2().mapv(|share| share as f32),
            threshold: threshold.max(CHANCE / (usual + 1e-9)),
            // More can be asked of an object that always looks the same.
            regional_threshold: REGIONAL_THRESHOLD.max(0.67 * usual),
        };

        // Landmarks that miss the object look alike by chance, or as alike a little way off.
        let shift = |way: Point| Frame { factor: Point::ONE, origin: way * 0.07 };
        let shifts = [Point::ONE, Point::I, -Point::ONE, -Point::I].map(shift);
        let gain = usual * (1.0 - judge.support_left(trials, prior, &shifts));
        if gain < 0.8 * CHANCE {
            judge.threshold = f64::MAX;
        }
        Ok(judge)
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

    /// False if the landmarks had no look of their own in training. No fit is then `ok`.
    pub fn has_learned(&self) -> bool {
        self.threshold < f64::MAX
    }

    /// The share of the support that is left when a shape is turned by 15 degrees about its centre.
    pub fn roundness(&self, trials: &[Trial], prior: &Prior) -> f64 {
        let turn = |angle| Frame { factor: Point::cis(angle), origin: Point::ZERO };
        self.support_left(trials, prior, &[-0.26, 0.26].map(turn))
    }

    /// The mean share of the support that is left when the true shapes make some moves.
    fn support_left(&self, trials: &[Trial], prior: &Prior, moves: &[Frame]) -> f64 {
        let support = |change: &Frame| {
            let moved = |trial: &Trial| {
                let mut search = trial.solved(prior);
                search.frame = search.frame.after(change);
                self.verdict(&search).support
            };
            trials.iter().step_by(trials.len().div_ceil(12)).map(moved).sum::<f64>()
        };
        let unmoved = support(&Frame { factor: Point::ONE, origin: Point::ZERO });
        moves.iter().map(support).sum::<f64>() / (moves.len() as f64 * unmoved).max(1e-9)
    }

    pub fn check(&self, prior: &Prior) -> Result<()> {
        self.whitening.check()?;
        let (landmarks, length) = (prior.mean.len(), self.whitening.descriptor.len());
        let complete =
            |list: &Array1<f64>| list.len() == landmarks && list.iter().all(|&v| v >= 0.0);
        let sound = self.templates.holds(landmarks, length)
            && self.regions.nrows() > 0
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
        let weighted = |values: &[f64]| -> Array1<f32> {
            let terms = values.iter().zip(&self.likeness).zip(&inside);
            terms.map(|((value, weight), &on)| (value * weight) as f32 * f32::from(on)).collect()
        };
        let found = weighted(&cosines);
        let seen = weighted(self.likeness.as_slice().expect("in standard order"));
        let all = self.likeness.dot(&self.likeness) + 1e-9;
        // The image's border may cut off a third of the object at no cost.
        let support = f64::from(found.sum()) / f64::from(seen.sum()).max(all / 1.5);
        let ok = support >= self.threshold
            && self.weak_support(&found, &seen, support as f32) >= self.regional_threshold;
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
        Verdict { support, ok, confidence }
    }

    /// The support that four in five regions reach. A search can bend most of a shape onto a
    /// mirror image or another object, but not all of it.
    fn weak_support(&self, found: &Array1<f32>, seen: &Array1<f32>, support: f32) -> f64 {
        let regional = |region: ndarray::ArrayView1<f32>| {
            // A region that is cut off or has no look of its own goes with the whole.
            let doubt = 0.03 * region.sum();
            (region.dot(found) + doubt * support) / (region.dot(seen) + doubt)
        };
        let mut supports: Vec<_> = self.regions.outer_iter().map(regional).collect();
        let rank = (supports.len() + 2) / 5;
        f64::from(*supports.select_nth_unstable_by(rank, f32::total_cmp).1)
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
