//! The recent history of TF and of an IMU.

use std::{cell::Cell, collections::HashMap};

use nalgebra::{Isometry3, UnitQuaternion, Vector3};

use super::time_series::TimeSeries;
use crate::{
    messages::{ImuMessage, StampedTransform},
    types::Stamp,
};

/// Bounds the traversal of a malformed TF tree that has a cycle.
const MAX_TREE_DEPTH: usize = 64;
/// Bound memory if a publisher keeps making up frame names, as an object tracker does.
const MAX_LINK_COUNT: usize = 8192;
const MAX_FRAME_ID_LENGTH: usize = 1024;

#[derive(Default)]
struct TfLink {
    parent: String,
    static_pose: Option<Isometry3<f32>>,
    dynamic_poses: TimeSeries<Isometry3<f32>>,
    /// The buffer's `update_count` at this link's last update.
    update_index: u64,
    /// Whether a lookup has passed through this link.
    is_used: Cell<bool>,
    /// Whether the child frame is x-forward, once that has been decided.
    is_body_frame: Cell<Option<bool>>,
}

#[derive(Default)]
pub struct TfBuffer {
    /// Keyed by child frame id.
    links: HashMap<String, TfLink>,
    update_count: u64,
    pub(super) imu_frame: String,
    imu_orientations: TimeSeries<UnitQuaternion<f32>>,
    imu_accelerations: TimeSeries<Vector3<f32>>,
}

/// Strips the leading slash of ROS 1 frame ids, as tf2 does.
pub fn normalize_frame_id(id: &str) -> &str {
    id.trim_start_matches('/')
}

/// Renormalises, because slerp between close `f32` quaternions loses precision in the norm.
fn slerp(start: &UnitQuaternion<f32>, end: &UnitQuaternion<f32>, t: f32) -> UnitQuaternion<f32> {
    UnitQuaternion::new_normalize(*start.slerp(end, t))
}

fn interpolate_pose(start: &Isometry3<f32>, end: &Isometry3<f32>, t: f32) -> Isometry3<f32> {
    let translation = start.translation.vector.lerp(&end.translation.vector, t);
    Isometry3::from_parts(translation.into(), slerp(&start.rotation, &end.rotation, t))
}

impl TfBuffer {
    /// A change of parent discards the child frame's history.
    pub fn add_transform(&mut self, transform: &StampedTransform, is_static: bool) {
        let StampedTransform { header, child_frame_id, pose } = transform;
        let parent = normalize_frame_id(&header.frame_id);
        if parent.len().max(child_frame_id.len()) > MAX_FRAME_ID_LENGTH {
            return;
        }
        if self.links.len() >= MAX_LINK_COUNT {
            self.evict_links();
        }
        let link = self.links.entry(normalize_frame_id(child_frame_id).into()).or_default();
        if link.parent != parent {
            *link = TfLink { parent: parent.into(), ..TfLink::default() };
        }
        self.update_count += 1;
        link.update_index = self.update_count;
        if is_static {
            if link.static_pose.replace(*pose) != Some(*pose) {
                link.is_body_frame.set(None);
            }
        } else {
            link.dynamic_poses.insert(header.stamp, *pose);
        }
    }

    /// Static and dynamic links are evicted separately, because a static one is never sent again.
    /// Those in use are kept, and so are the oldest and the newest.
    fn evict_links(&mut self) {
        const KEPT_COUNT: usize = MAX_LINK_COUNT / 8;
        let get_rank = |link: &TfLink| (link.is_used.get(), link.update_index);
        for is_static in [false, true] {
            let is_of_kind = |link: &TfLink| link.static_pose.is_some() == is_static;
            let links = self.links.values().filter(|link| is_of_kind(link));
            let mut ranks: Vec<_> = links.map(get_rank).collect();
            if ranks.len() >= MAX_LINK_COUNT / 2 {
                ranks.sort_unstable();
                let evicted = ranks[KEPT_COUNT]..ranks[ranks.len() - KEPT_COUNT];
                self.links
                    .retain(|_, link| !is_of_kind(link) || !evicted.contains(&get_rank(link)));
            }
        }
    }

    pub fn link_count(&self) -> usize {
        self.links.len()
    }

    pub fn add_imu(&mut self, ImuMessage { header, orientation, acceleration }: ImuMessage) {
        if let Some(orientation) = orientation {
            self.imu_orientations.insert(header.stamp, orientation);
        }
        self.imu_accelerations.insert(header.stamp, acceleration);
        self.imu_frame = header.frame_id;
    }

    /// `frame` and its ancestors, each with the transform from `frame` to it.
    pub(super) fn list_ancestors<'a>(
        &'a self,
        frame: &'a str,
        at: Stamp,
    ) -> Vec<(&'a str, Isometry3<f32>)> {
        let get_parent = |(name, accumulated): &(&str, Isometry3<f32>)| {
            let link = self.links.get(*name)?;
            link.is_used.set(true);
            let pose = link.dynamic_poses.lookup(at, interpolate_pose).or(link.static_pose)?;
            Some((link.parent.as_str(), pose * accumulated))
        };
        let first = (normalize_frame_id(frame), Isometry3::identity());
        std::iter::successors(Some(first), get_parent).take(MAX_TREE_DEPTH).collect()
    }

    /// The transform that maps points from frame `from` to frame `to`.
    pub fn lookup_transform(&self, from: &str, to: &str, stamp: Stamp) -> Option<Isometry3<f32>> {
        let target_ancestors = self.list_ancestors(to, stamp);
        self.list_ancestors(from, stamp).into_iter().find_map(|(name, from_source)| {
            let (_, from_target) = target_ancestors.iter().find(|(other, _)| *other == name)?;
            Some(from_target.inverse() * from_source)
        })
    }

    /// The frames that are fixed to `frame`, each with its pose in it.
    pub(super) fn iter_static_children(
        &self,
        frame: &str,
    ) -> impl Iterator<Item = (&str, Isometry3<f32>)> {
        let children =
            self.links.iter().filter(|(_, link)| link.parent == normalize_frame_id(frame));
        children.filter_map(|(name, link)| Some((name.as_str(), link.static_pose?)))
    }

    /// Caches the first answer of `decide`, because axes are a property of the frame, not its pose.
    pub(super) fn get_or_decide_axes(
        &self,
        frame: &str,
        decide: impl FnOnce() -> Option<bool>,
    ) -> Option<bool> {
        let Some(link) = self.links.get(normalize_frame_id(frame)) else { return decide() };
        link.is_body_frame.set(link.is_body_frame.get().or_else(decide));
        link.is_body_frame.get()
    }

    pub(super) fn lookup_imu_orientation(&self, stamp: Stamp) -> Option<UnitQuaternion<f32>> {
        self.imu_orientations.lookup(stamp, slerp)
    }

    pub(super) fn has_imu(&self, stamp: Stamp) -> bool {
        self.imu_accelerations.iter_last_second(stamp).next().is_some()
    }

    /// Averaged over the second up to `stamp`, the vehicle's own acceleration mostly cancels out.
    pub(super) fn estimate_imu_gravity(&self, stamp: Stamp) -> Option<Vector3<f32>> {
        let samples = || self.imu_accelerations.iter_last_second(stamp);
        let sum: Vector3<f32> = samples().sum();
        (8.8..10.8).contains(&(sum.norm() / samples().count() as f32)).then(|| -sum.normalize())
    }
}
