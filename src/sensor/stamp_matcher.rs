//! Pairs each colour image with the secondary (depth or right) image that is nearest in time.
//!
//! A pair is emitted as soon as the frame period implies that no later image can be nearer. The
//! usual algorithm waits for the next message to prove that, which adds a frame of latency.

use std::collections::VecDeque;

use crate::types::Stamp;

/// Queue length per stream: about one second at 30 Hz.
const QUEUE_CAPACITY: usize = 32;
/// The period is the minimum of this many intervals, so that dropped frames do not inflate it.
const INTERVAL_COUNT: usize = 8;

#[derive(Debug, PartialEq)]
pub enum Pairing<T> {
    Paired {
        colour: T,
        secondary: T,
    },
    /// A dropped colour image. `skew` is the seconds to the nearest secondary image, if any.
    Unpaired {
        skew: Option<f64>,
    },
}

struct StampQueue<T> {
    queue: VecDeque<(Stamp, T)>,
    last_stamp: Option<Stamp>,
    intervals: VecDeque<i64>,
}

impl<T> StampQueue<T> {
    fn new() -> Self {
        Self { queue: VecDeque::new(), last_stamp: None, intervals: VecDeque::new() }
    }

    fn push(&mut self, stamp: Stamp, message: T) {
        if let Some(last) = self.last_stamp.replace(stamp).filter(|&last| stamp > last) {
            self.intervals.push_front(stamp.0 - last.0);
            self.intervals.truncate(INTERVAL_COUNT);
        }
        self.queue.push_back((stamp, message));
    }
}

/// Emits every colour image exactly once, in order. A secondary image may be in several pairs.
pub struct StampMatcher<T> {
    pub max_skew: f64,
    /// Seconds between the last emitted colour image and its nearest secondary image.
    pub last_skew: Option<f64>,
    current: QueuePair<T>,
    /// The queues from before one stream jumped back (a looping bag), where the other may lag.
    previous: Option<(QueuePair<T>, StreamKind)>,
}

#[derive(Clone, Copy, PartialEq)]
enum StreamKind {
    Colour,
    Secondary,
}

/// A pairing, and the skew in seconds to the nearest secondary image.
type PairingWithSkew<T> = (Pairing<T>, Option<f64>);

impl<T: Clone> StampMatcher<T> {
    pub fn new(max_skew: f64) -> Self {
        Self { max_skew, last_skew: None, current: QueuePair::new(), previous: None }
    }

    pub fn push_colour(&mut self, stamp: Stamp, message: T) -> Vec<Pairing<T>> {
        self.push(StreamKind::Colour, stamp, message)
    }

    pub fn push_secondary(&mut self, stamp: Stamp, message: T) -> Vec<Pairing<T>> {
        self.push(StreamKind::Secondary, stamp, message)
    }

    /// Resolves all pending colour images and resets the queues, as at the end of a bag.
    pub fn flush(&mut self) -> Vec<Pairing<T>> {
        let mut resolved = self.flush_previous();
        resolved.extend(self.current.match_pending(self.max_skew, true));
        self.current = QueuePair::new();
        self.emit_pairings(resolved)
    }

    fn push(&mut self, kind: StreamKind, stamp: Stamp, message: T) -> Vec<Pairing<T>> {
        let distance = |last: Option<Stamp>| last.map(|last| last.0.abs_diff(stamp.0));
        if let Some((previous, jumped)) = &mut self.previous
            && *jumped != kind
            && previous.get_last_stamp(kind) <= Some(stamp)
            && distance(previous.get_last_stamp(*jumped))
                < distance(self.current.get_last_stamp(*jumped))
        {
            previous.push(kind, stamp, message);
            let resolved = previous.match_pending(self.max_skew, false);
            return self.emit_pairings(resolved);
        }
        // The stream has returned to its earlier time range, so the jump was one bad stamp.
        let continues = |queues: &QueuePair<T>| {
            queues.get_last_stamp(kind).is_some_and(|last| stamp.is_successor_of(last))
        };
        let has_returned = |(previous, jumped): &mut (QueuePair<T>, StreamKind)| {
            *jumped == kind && continues(previous) && !continues(&self.current)
        };
        if let Some((previous, _)) = self.previous.take_if(has_returned) {
            let mut abandoned = std::mem::replace(&mut self.current, previous);
            // Colour images from before the jump are emitted before those after it.
            let mut resolved =
                self.current.match_pending(self.max_skew, kind == StreamKind::Colour);
            resolved.extend(abandoned.match_pending(self.max_skew, true));
            self.current.push(kind, stamp, message);
            resolved.extend(self.current.match_pending(self.max_skew, false));
            return self.emit_pairings(resolved);
        }
        let is_jump = self.current.get_last_stamp(kind) > Some(stamp);
        let has_caught_up = self.previous.as_ref().is_some_and(|(_, jumped)| *jumped != kind);
        let mut resolved = if is_jump || has_caught_up { self.flush_previous() } else { vec![] };
        if is_jump {
            let next = self.current.split_off_partner(kind, stamp, self.max_skew);
            self.previous = Some((std::mem::replace(&mut self.current, next), kind));
        }
        self.current.push(kind, stamp, message);
        let new_pairings = self.current.match_pending(self.max_skew, false);
        if !new_pairings.is_empty() {
            resolved.extend(self.flush_previous().into_iter().chain(new_pairings));
        }
        self.emit_pairings(resolved)
    }

    fn flush_previous(&mut self) -> Vec<PairingWithSkew<T>> {
        let Some((mut previous, _)) = self.previous.take() else { return Vec::new() };
        previous.match_pending(self.max_skew, true)
    }

    fn emit_pairings(&mut self, resolved: Vec<PairingWithSkew<T>>) -> Vec<Pairing<T>> {
        self.last_skew = resolved.last().map_or(self.last_skew, |(_, skew)| *skew);
        resolved.into_iter().map(|(pairing, _)| pairing).collect()
    }
}

/// Both streams' queues, over a time range without a backward jump.
struct QueuePair<T> {
    colour: StampQueue<T>,
    secondary: StampQueue<T>,
}

impl<T: Clone> QueuePair<T> {
    fn new() -> Self {
        Self { colour: StampQueue::new(), secondary: StampQueue::new() }
    }

    fn get_last_stamp(&self, kind: StreamKind) -> Option<Stamp> {
        if kind == StreamKind::Colour { self.colour.last_stamp } else { self.secondary.last_stamp }
    }

    fn push(&mut self, kind: StreamKind, stamp: Stamp, message: T) {
        if kind == StreamKind::Colour { &mut self.colour } else { &mut self.secondary }
            .push(stamp, message);
        if self.secondary.queue.len() > QUEUE_CAPACITY {
            self.secondary.queue.pop_front();
        }
    }

    /// The queues after stream `kind` jumps back to `stamp`. If only its last stamp was wrong, the
    /// other stream's newest image may be the partner, and is kept.
    fn split_off_partner(&mut self, kind: StreamKind, stamp: Stamp, max_skew: f64) -> Self {
        let is_near = |(other, _): &&(Stamp, T)| other.seconds_since(stamp).abs() <= max_skew;
        let mut next = Self::new();
        if kind == StreamKind::Colour {
            if let Some((stamp, image)) = self.secondary.queue.back().filter(is_near) {
                next.secondary.push(*stamp, image.clone());
            }
        } else if self.colour.queue.back().filter(is_near).is_some()
            && let Some((stamp, image)) = self.colour.queue.pop_back()
        {
            next.colour.push(stamp, image);
        }
        next
    }

    fn match_pending(&mut self, max_skew: f64, is_final: bool) -> Vec<PairingWithSkew<T>> {
        std::iter::from_fn(|| self.match_oldest(max_skew, is_final)).collect()
    }

    /// Resolves the oldest colour image, unless a nearer secondary image may still arrive.
    fn match_oldest(&mut self, max_skew: f64, is_final: bool) -> Option<PairingWithSkew<T>> {
        let &(stamp, _) = self.colour.queue.front()?;
        let distance = |(other, _): &(Stamp, T)| (other.0 - stamp.0).abs();
        let candidates = &mut self.secondary.queue;
        while candidates.len() > 1 && distance(&candidates[1]) <= distance(&candidates[0]) {
            candidates.pop_front();
        }
        let nearest = self.secondary.queue.front();
        let skew = nearest.map(|(other, _)| other.seconds_since(stamp).abs());
        let matching = nearest.filter(|_| skew <= Some(max_skew));

        let estimate_period = |stream: &StampQueue<T>| stream.intervals.iter().copied().min();
        let period = estimate_period(&self.secondary).or(estimate_period(&self.colour));
        // One secondary stamp far in the future does not prove that the partner has been lost.
        let has_passed = |last: Stamp| {
            last.is_continuous_with(stamp)
                || last > stamp && (matching.is_some() || self.colour.queue.len() > 1)
        };
        let is_decided = is_final
            || self.secondary.last_stamp.is_some_and(has_passed)
            || matching.is_some_and(|image| 2 * distance(image) <= period.unwrap_or(i64::MAX))
            || self.colour.queue.len() > QUEUE_CAPACITY
            || self.colour.last_stamp.is_some_and(|newest| !newest.is_continuous_with(stamp));
        if !is_decided {
            return None;
        }
        let (_, colour) = self.colour.queue.pop_front()?;
        let pairing = match matching {
            Some((_, secondary)) => Pairing::Paired { colour, secondary: secondary.clone() },
            None => Pairing::Unpaired { skew },
        };
        Some((pairing, skew))
    }
}
