//! One call of `locate`: from a start, or from none, to the fit that the image supports best.

use super::judge::Verdict;
use super::locator::{Locator, Options};
use super::scene::View;
use super::scope::{Scope, surroundings};
use super::search::Search;
use crate::asm::{Fit, Frame, Point, PoseBounds, check_start, diagonal};
use crate::image::{Image, Pyramid};
use crate::{Result, Runtime, ensure};

/// How far around a start the image is read, as a share of the diagonal.
pub const MARGIN: f64 = 0.35;
/// The finest and the coarsest step between a search's samples, as shares of the diagonal.
pub const STEPS: [f64; 2] = [0.004, 0.06];
/// The least size that a scan looks for, unless training had less, in pixels.
const SMALLEST: f64 = 24.0;
/// The support at which no other start nearby is worth a try.
const SURE: f64 = 0.77;
/// The support at which no other place in the image is worth a look.
const CERTAIN: f64 = 0.85;
/// The lead in support that a fit needs to take the place of one from the caller's own start.
const HEAD_START: f64 = 0.02;
/// The roundness from which an object keeps the angle of its start, and the lead that turns it.
const ROUND: f64 = 0.4;
const HOLD: f64 = 0.08;

pub struct Query<'a, 'pixels> {
    pub model: &'a Locator,
    pub image: &'a Image<'pixels>,
    /// With the bounds on the scale in pixels of the diagonal.
    pub options: Options,
    pub runtime: &'a Runtime<'a>,
}

pub struct Attempt {
    pub fit: Fit,
    support: f64,
}

impl Attempt {
    fn ahead(self, lead: f64) -> Self {
        Self { support: self.support + lead, ..self }
    }

    fn better(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        a.into_iter().chain(b).max_by(|a, b| a.support.total_cmp(&b.support))
    }

    fn reaches(attempt: &Option<Self>, support: f64) -> bool {
        attempt.as_ref().is_some_and(|attempt| attempt.support >= support)
    }
}

impl Query<'_, '_> {
    /// Searches from a start and, if that leaves doubt, from the best poses around it, at last
    /// at every angle that the bounds name.
    pub fn near(&self, start: &[Point]) -> Result<Option<Attempt>> {
        let prior = &self.model.prior;
        let landmarks = prior.mean.len();
        ensure!(start.len() == landmarks, "start has {} landmarks; give {landmarks}", start.len());
        check_start(start)?;
        let frame = Frame::of(start, &prior.mean);
        ensure!(
            frame.scale() > 0.01 * diagonal(start),
            "start is nothing like the model's shape; check the order of its landmarks"
        );
        let shape = prior.plausible(&frame.inverse().place(start));
        let frame = self.options.bounds.limit_frame(frame, Point::ZERO);
        let Some(pyramid) = self.pyramid(frame, &shape)? else { return Ok(None) };
        let (size, angle) = frame.factor.to_polar();
        // A round object hides its angle, so every search would turn it a little further. A start
        // with a shape of its own, such as an earlier fit, knows better than a placed mean does.
        let mut best = None;
        if self.model.roundness > ROUND && prior.is_distinct(&shape) {
            let bounds = PoseBounds { angle: Some([angle; 2]), ..self.options.bounds };
            let held = Query { options: Options { bounds, ..self.options }, ..*self };
            best = held.attempt(&pyramid, frame, shape.clone()).map(|held| held.ahead(HOLD));
        }
        let own = self.attempt(&pyramid, frame, shape).map(|own| own.ahead(HEAD_START));
        best = Attempt::better(best, own);

        // An unturned start, such as a box, does not tell the angle.
        let [least, most] = if angle.abs() < 1e-9 { self.model.angles } else { [angle; 2] };
        let rounds = [
            (0.14, 1.22, [angle - 0.17, angle + 0.17], 1),
            (0.22, 1.48, [least.min(angle - 0.34), most.max(angle + 0.34)], 2),
        ];
        let around = |shift: f64, growth: f64, angles| {
            let centres = surroundings(&[frame.origin], shift * size);
            self.bounded(Scope { centres, sizes: [size / growth, size * growth], angles })
        };
        for (shift, growth, angles, candidates) in rounds {
            if Attempt::reaches(&best, SURE) {
                break;
            }
            let scope = around(shift, growth, angles);
            for frame in
                self.model.finder.scan(&View::plain(&pyramid), &scope, candidates, self.runtime)?
            {
                best = Attempt::better(best, self.attempt(&pyramid, frame, prior.mean.clone()));
                if Attempt::reaches(&best, SURE) {
                    break;
                }
            }
        }
        if let Some(angles) =
            self.options.bounds.angle.filter(|_| !Attempt::reaches(&best, CERTAIN))
        {
            best = Attempt::better(best, self.scan(around(0.22, 1.48, angles), 4, f64::MAX)?);
        }
        Ok(best)
    }

    /// Scans the poses seen in training and then, while there is doubt, larger sizes (which are
    /// quickly scanned), the training poses widened, and smaller sizes.
    pub fn anywhere(&self) -> Result<Option<Attempt>> {
        let (model, bounds) = (self.model, &self.options.bounds);
        let [least, most] = model.sizes;
        let extent = Point::new(self.image.width() as f64, self.image.height() as f64);
        let tiniest = SMALLEST.min(least / 1.25);
        // The work grows with the square of the image's size over the object's.
        let small = (extent.norm() / 8.0).min(least / 2.0).max(extent.norm() / 50.0);
        let [small, large] = bounds.scale.unwrap_or([small, extent.norm()]);
        let rounds = [
            ([least, most], model.angles, 2, CERTAIN),
            ([most * 1.25, large], model.likely_angles(), 2, CERTAIN),
            ([least / 1.25, most * 1.25], model.likely_angles(), 10, SURE),
            ([small, least / 1.25], model.likely_angles(), 4, SURE),
        ];
        let mut best = None;
        for ([low, high], angles, candidates, enough) in rounds {
            let sizes = [low.max(tiniest), high.max(tiniest)];
            let angles = bounds.angle.unwrap_or(angles);
            let scope = self.bounded(Scope { centres: [Point::ZERO, extent], sizes, angles });
            best = Attempt::better(best, self.scan(scope, candidates, 4.0 * extent.norm())?);
            if Attempt::reaches(&best, enough) {
                break;
            }
        }
        Ok(best)
    }

    /// The best search from the likeliest poses of the scope, of sizes up to `largest`.
    fn scan(&self, mut scope: Scope, candidates: usize, largest: f64) -> Result<Option<Attempt>> {
        let (finder, mean) = (&self.model.finder, &self.model.prior.mean);
        scope.sizes[1] = scope.sizes[1].min(largest);
        if !(2.0..=scope.sizes[1]).contains(&scope.sizes[0]) {
            return Ok(None);
        }
        let steps =
            [scope.sizes[0] / 4.0, scope.sizes[1]].map(|size| size * finder.descriptor.step());
        let around = surroundings(&scope.centres, scope.sizes[1]);
        let Some(pyramid) = Pyramid::new(self.image, self.model.mix, around, steps, self.runtime)?
        else {
            return Ok(None);
        };
        let mut best = None;
        for frame in finder.scan(&View::plain(&pyramid), &scope, candidates, self.runtime)? {
            let attempt = self
                .pyramid(frame, mean)?
                .and_then(|near| self.attempt(&near, frame, mean.clone()));
            best = Attempt::better(best, attempt);
            if Attempt::reaches(&best, CERTAIN) {
                break;
            }
        }
        Ok(best)
    }

    /// The nearest scope whose centres and sizes are within the bounds.
    fn bounded(&self, scope: Scope) -> Scope {
        let corner = |end: usize| {
            let frame = Frame { factor: scope.sizes[end].into(), origin: scope.centres[end] };
            self.options.bounds.limit_frame(frame, Point::ZERO)
        };
        let corners = [corner(0), corner(1)];
        Scope {
            centres: corners.map(|frame| frame.origin),
            sizes: corners.map(|frame| frame.scale()),
            ..scope
        }
    }

    /// The pixels that a search from this start needs, or `None` where the image is blank or ends.
    fn pyramid(&self, frame: Frame, shape: &[Point]) -> Result<Option<Pyramid>> {
        let placed = frame.place(shape);
        let around = surroundings(&placed, MARGIN * frame.scale());
        let steps = STEPS.map(|step| step * frame.scale());
        let pyramid = Pyramid::new(self.image, self.model.mix, around, steps, self.runtime)?;
        Ok(pyramid.filter(|pyramid| placed.iter().any(|&point| pyramid.covers(point))))
    }

    fn attempt(&self, pyramid: &Pyramid, frame: Frame, shape: Vec<Point>) -> Option<Attempt> {
        let (model, Options { bounds, history }) = (self.model, self.options);
        let frame = bounds.limit_frame(frame, Point::ZERO);
        let mut search = Search::new(View::plain(pyramid), &model.prior, frame, shape);
        search.bounds = bounds;
        search.history = history.then(Vec::new);
        // A start turned unlike anything in training says that the picture itself is turned.
        let [low, high] = model.likely_angles();
        let held = bounds.angle.is_some_and(|[low, high]| low == high);
        if held || !(low..=high).contains(&frame.factor.arg()) {
            search.upright = frame.factor / frame.scale();
        }
        model.method.run(&mut search);
        let Verdict { support, ok, confidence } = model.judge.verdict(&search);
        let fit = Fit {
            n_iter: search.rounds,
            converged: search.last_move < 0.02,
            ok,
            confidence,
            history: search.history.unwrap_or_default(),
            ..model.unmoved(search.frame.place(&search.shape))
        };
        support.is_finite().then_some(Attempt { fit, support })
    }
}
