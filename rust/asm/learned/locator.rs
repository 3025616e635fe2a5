//! A trained model, and how it goes from a start, or from none, to a judged fit.

use ndarray::{Array1, Array2};

use super::cascade::Cascade;
use super::finder::{Finder, Scope};
use super::judge::{Judge, Verdict};
use super::prior::Prior;
use super::profile::Profiles;
use super::record::recorded;
use super::scene::View;
use super::search::Search;
use super::{Record, Recorded};
use crate::asm::{Fit, Frame, Point, PoseBounds, check_start, corners, diagonal};
use crate::image::{Image, Pyramid};
use crate::{Result, Runtime, ensure};

/// How far around a start the image is read, as a share of the diagonal.
pub const MARGIN: f64 = 0.35;
/// The least size that a scan looks for, unless training had less, in pixels.
const SMALLEST: f64 = 24.0;

pub enum Method {
    Profile(Profiles),
    Cascade(Cascade),
}

impl Method {
    pub fn run(&self, search: &mut Search) {
        match self {
            Self::Profile(profiles) => profiles.run(search),
            Self::Cascade(cascade) => cascade.run(search),
        }
    }
}

impl Recorded for Method {
    fn to_record(&self) -> Record {
        let field = match self {
            Self::Profile(profiles) => ("profile".into(), profiles.to_record()),
            Self::Cascade(cascade) => ("cascade".into(), cascade.to_record()),
        };
        Record::Fields([field].into())
    }

    fn from_record(record: &Record) -> Result<Self> {
        match record {
            Record::Fields(fields) if fields.contains_key("profile") => {
                record.field("profile").map(Self::Profile)
            }
            _ => record.field("cascade").map(Self::Cascade),
        }
    }
}

pub struct Locator {
    pub(super) prior: Prior,
    pub(super) method: Method,
    pub(super) judge: Judge,
    pub(super) finder: Finder,
    /// The modes of the training shapes, in which a fit's parameters are given.
    pub modes: Array2<f64>,
    /// Their variances, in square pixels at the mean size.
    pub variances: Array1<f64>,
    /// The mean diagonal and centre in training, which make the pose that counts as the identity.
    pub(super) size: f64,
    pub(super) centre: [f64; 2],
    /// The ranges of the diagonal and of the angle in training.
    pub(super) sizes: [f64; 2],
    pub(super) angles: [f64; 2],
    /// The finest and the coarsest step between samples, as shares of the diagonal.
    pub(super) steps: [f64; 2],
}
recorded!(Locator {
    prior,
    method,
    judge,
    finder,
    modes,
    variances,
    size,
    centre,
    sizes,
    angles,
    steps
});

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub bounds: PoseBounds,
    pub history: bool,
}

/// A fit, with the support by which fits compete.
type Attempt = (f64, Fit);

impl Locator {
    /// Reads a saved model, and refuses one whose parts do not agree.
    pub fn restore(record: &Record) -> Result<Self> {
        let model = Self::from_record(record)?;
        match &model.method {
            Method::Profile(profiles) => profiles.check(&model.prior)?,
            Method::Cascade(cascade) => cascade.check(&model.prior)?,
        }
        model.judge.check(&model.prior)?;
        model.finder.check()?;
        let within =
            |[low, high]: [f64; 2], least, most| least <= low && low <= high && high <= most;
        let sound = model.modes.dim() == (model.variances.len(), 2 * model.prior.mean.len())
            && within(model.sizes, 0.1, 1e7)
            && within([model.size; 2], 0.1, 1e7)
            && within(model.angles, -4.0, 4.0)
            && within(model.steps, 1e-4, 1.0);
        ensure!(sound, "its modes or its range of poses make no sense");
        Ok(model)
    }

    /// The mean shape, where it lay on average in training.
    pub fn mean(&self) -> Vec<Point> {
        self.usual().place(&self.prior.mean)
    }

    pub fn locate(
        &self,
        image: &Image,
        start: Option<&[Point]>,
        options: &Options,
        runtime: &Runtime,
    ) -> Result<Fit> {
        image.check("image")?;
        let scale = options.bounds.scale.map(|range| range.map(|scale| scale * self.size));
        let options = Options { bounds: PoseBounds { scale, ..options.bounds }, ..*options };
        let query = Query { model: self, image, options, runtime };
        let (best, fallback) = match start {
            Some(start) => (query.near(start)?, start.to_vec()),
            None => {
                let middle =
                    Point::new(image.width() as f64 - 1.0, image.height() as f64 - 1.0) / 2.0;
                let frame = options
                    .bounds
                    .limit_frame(Frame { origin: middle, ..self.usual() }, Point::ZERO);
                (query.anywhere()?, frame.place(&self.prior.mean))
            }
        };
        Ok(best.map_or_else(|| self.unmoved(fallback), |(_, fit)| fit))
    }

    /// [`Self::locate`] on all threads. `first` is the number of the first image, for messages.
    pub fn locate_many(
        &self,
        work: &[(Image, Option<Vec<Point>>)],
        first: usize,
        options: &Options,
        runtime: &Runtime,
    ) -> Result<Vec<Fit>> {
        runtime.map(work.iter().enumerate(), 1e5, |(index, (image, start))| {
            let fit = self.locate(image, start.as_deref(), options, runtime);
            fit.map_err(|error| error.within(&format!("images[{}]", first + index)))
        })
    }

    fn usual(&self) -> Frame {
        Frame { factor: self.size.into(), origin: Point::new(self.centre[0], self.centre[1]) }
    }

    /// The fit that stands on `shape` with no support from the image.
    fn unmoved(&self, shape: Vec<Point>) -> Fit {
        let frame = Frame::of(&shape, &self.prior.mean);
        let own = frame.inverse().place(&shape);
        let gaps: Vec<_> =
            own.iter().zip(&self.prior.mean).map(|(p, m)| [p.re - m.re, p.im - m.im]).collect();
        Fit {
            pose: frame.after(&self.usual().inverse()).into(),
            parameters: (self.modes.dot(&ndarray::aview1(gaps.as_flattened())) * self.size)
                .to_vec(),
            n_iter: 0,
            converged: false,
            ok: false,
            confidence: vec![0.0; shape.len()],
            history: Vec::new(),
            shape,
        }
    }

    /// The angles of training, widened.
    fn likely_angles(&self) -> [f64; 2] {
        [self.angles[0] - 0.35, self.angles[1] + 0.35]
    }
}

/// One call of `locate`. The bounds on the scale are in pixels of the diagonal.
struct Query<'a, 'pixels> {
    model: &'a Locator,
    image: &'a Image<'pixels>,
    options: Options,
    runtime: &'a Runtime<'a>,
}

impl Query<'_, '_> {
    /// Searches from a start and, if that finds little, from the best poses around it.
    fn near(&self, start: &[Point]) -> Result<Option<Attempt>> {
        let prior = &self.model.prior;
        ensure!(
            start.len() == prior.mean.len(),
            "start has {} landmarks; give {}",
            start.len(),
            prior.mean.len()
        );
        check_start(start)?;
        let frame = Frame::of(start, &prior.mean);
        ensure!(
            frame.scale() > 0.01 * diagonal(start),
            "start is nothing like the model's shape; check the order of its landmarks"
        );
        let shape = prior.plausible(&frame.inverse().place(start));
        let Some(first) = self.attempt(frame, shape)? else { return Ok(None) };
        if first.0 >= 0.8 {
            return Ok(Some(first));
        }
        let (size, angle) = frame.factor.to_polar();
        let reach = Point::new(0.25, 0.25) * size;
        let scope = Scope {
            centres: [frame.origin - reach, frame.origin + reach],
            sizes: [size / 1.6, size * 1.6],
            angles: [angle - 0.5, angle + 0.5],
        };
        self.best_of(scope, 2, Some(first))
    }

    /// Scans the sizes seen in training and, if that finds nothing, all that the image could hold.
    fn anywhere(&self) -> Result<Option<Attempt>> {
        let ([least, most], bounds) = (self.model.sizes, &self.options.bounds);
        let extent = Point::new(self.image.width() as f64, self.image.height() as f64);
        let mut scope = Scope {
            centres: [Point::ZERO, extent],
            sizes: [least / 1.25, most * 1.25],
            angles: bounds.angle.unwrap_or(self.model.likely_angles()),
        };
        let smallest = SMALLEST.min(least / 1.25);
        if let Some([low, high]) = bounds.scale.filter(|[low, high]| *high < least || *low > most) {
            scope.sizes = [low.max(smallest).min(high), high.min(2.0 * extent.norm()).max(low)];
        }
        let count = 6;
        let best = self.best_of(scope, count, None)?;
        if best.as_ref().is_some_and(|(_, fit)| fit.ok) {
            return Ok(best);
        }
        scope.sizes = [
            (extent.norm() / 12.0).min(most / 2.0).max(extent.norm() / 40.0).max(smallest),
            extent.norm(),
        ];
        self.best_of(scope, count, best)
    }

    /// The best of `best` and the searches from up to `count` poses found within the scope and the bounds.
    fn best_of(
        &self,
        mut scope: Scope,
        count: usize,
        mut best: Option<Attempt>,
    ) -> Result<Option<Attempt>> {
        let (model, bounds) = (self.model, &self.options.bounds);
        let limit = |point| {
            bounds.limit_frame(Frame { factor: Point::ONE, origin: point }, Point::ZERO).origin
        };
        scope.centres = scope.centres.map(limit);
        scope.sizes =
            scope.sizes.map(|size| bounds.scale.map_or(size, |[low, high]| size.clamp(low, high)));
        if scope.sizes[0] > scope.sizes[1] || scope.sizes[0] < 1.0 {
            return Ok(best);
        }
        let step = model.finder.descriptor.step();
        let steps = [scope.sizes[0] * step / 4.0, scope.sizes[1] * step];
        let around = surroundings(&scope.centres, scope.sizes[1]);
        let Some(pyramid) = Pyramid::new(self.image, around, steps, self.runtime)? else {
            return Ok(best);
        };
        for frame in model.finder.scan(&View::plain(&pyramid), &scope, count, self.runtime)? {
            let attempt = self.attempt(frame, model.prior.mean.clone())?;
            best = [attempt, best].into_iter().flatten().max_by(|a, b| a.0.total_cmp(&b.0));
            if best.as_ref().is_some_and(|best| best.0 >= 0.95) {
                break;
            }
        }
        Ok(best)
    }

    /// One search, or `None` where the image is blank or ends.
    fn attempt(&self, frame: Frame, shape: Vec<Point>) -> Result<Option<Attempt>> {
        let (model, Options { bounds, history }) = (self.model, self.options);
        let frame = bounds.limit_frame(frame, Point::ZERO);
        let placed = frame.place(&shape);
        let around = surroundings(&placed, MARGIN * frame.scale());
        let steps = model.steps.map(|step| step * frame.scale());
        let pyramid = Pyramid::new(self.image, around, steps, self.runtime)?;
        let Some(pyramid) =
            pyramid.filter(|pyramid| placed.iter().any(|&point| pyramid.covers(point)))
        else {
            return Ok(None);
        };
        let mut search = Search::new(View::plain(&pyramid), &model.prior, frame, shape);
        search.bounds = bounds;
        search.history = history.then(Vec::new);
        // A start turned unlike anything in training says that the picture itself is turned.
        let [low, high] = model.likely_angles();
        if !(low..=high).contains(&frame.factor.arg()) {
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
        Ok(support.is_finite().then_some((support, fit)))
    }
}

/// The corners of the points' bounding box, widened by `margin` on every side.
pub fn surroundings(points: &[Point], margin: f64) -> [Point; 2] {
    let [low, high] = corners(points);
    [low - Point::new(margin, margin), high + Point::new(margin, margin)]
}
