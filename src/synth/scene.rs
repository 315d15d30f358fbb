//! Labelled primitives, grouped into objects such as a bed or a car. `M` is the material type.

use nalgebra::Rotation3;

use super::{
    ScenePose, Vector,
    shape::{Ray, SdfShape, merge_boxes},
};

/// The x, y and z intervals of a box.
type Ranges = [[f32; 2]; 3];

pub struct Primitive<M> {
    /// A class id.
    pub label: u8,
    pub shape: SdfShape,
    pub material: M,
    pub pose: ScenePose,
    pub half_size: Vector,
}

impl<M> Primitive<M> {
    /// Transforms `point` from the scene frame to this primitive's frame.
    #[inline]
    pub fn to_local_point(&self, point: Vector) -> Vector {
        self.pose.inverse_transform_vector(&(point - self.pose.translation.vector))
    }

    #[inline]
    pub fn to_local_ray(&self, ray: &Ray) -> Ray {
        let direction = self.pose.inverse_transform_vector(&ray.direction);
        Ray::new(self.to_local_point(ray.origin), direction)
    }

    /// Rotates about the local x axis. Positive `degrees` tilt the top towards -y (the back).
    pub fn rotate_x(&mut self, degrees: f32) {
        self.pose.rotation *= Rotation3::new(Vector::x() * degrees.to_radians());
    }

    /// Centre and half-size of the axis-aligned bounding box (AABB) in the scene frame.
    pub fn get_bounds(&self) -> (Vector, Vector) {
        (self.pose.translation.vector, self.pose.rotation.matrix().abs() * self.half_size)
    }
}

/// Collects an object's primitives in its local frame: x lateral, y from back to front, z up.
pub struct ObjectBuilder<M> {
    /// Class id of subsequently added primitives.
    pub label: u8,
    pose: ScenePose,
    primitives: Vec<Primitive<M>>,
}

impl<M> ObjectBuilder<M> {
    /// Adds a primitive whose bounding box spans the x, y and z `ranges`.
    pub fn add(&mut self, shape: SdfShape, material: M, ranges: Ranges) -> &mut Primitive<M> {
        let centre = Vector::from(ranges.map(|[from, to]| (from + to) / 2.0));
        let half_size = Vector::from(ranges.map(|[from, to]| (to - from).abs() / 2.0));
        let pose = self.pose * ScenePose::from(centre);
        self.primitives.push(Primitive { label: self.label, shape, material, pose, half_size });
        self.primitives.last_mut().expect("just added")
    }

    /// Adds a box with sharp edges.
    pub fn add_cuboid(&mut self, material: M, ranges: Ranges) {
        self.add(SdfShape::Block(0.0), material, ranges);
    }

    /// Adds a box with an edge radius of 5 mm.
    pub fn add_box(&mut self, material: M, ranges: Ranges) -> &mut Primitive<M> {
        self.add(SdfShape::Block(0.005), material, ranges)
    }
}

/// A group of primitives and their AABB in the scene frame.
pub struct SceneObject<M> {
    pub primitives: Vec<Primitive<M>>,
    pub centre: Vector,
    pub half_size: Vector,
}

pub struct SyntheticScene<M> {
    pub objects: Vec<SceneObject<M>>,
}

impl<M> SyntheticScene<M> {
    pub fn empty() -> Self {
        Self { objects: Vec::new() }
    }

    /// Adds an object on the ground at (`x`, `y`), facing `degrees` anticlockwise from north.
    pub fn add_object(
        &mut self,
        label: impl Into<u8>,
        [x, y, degrees]: [f32; 3],
        build: impl Fn(&mut ObjectBuilder<M>),
    ) {
        let pose = ScenePose::new(Vector::new(x, y, 0.0), Vector::z() * degrees.to_radians());
        let mut builder = ObjectBuilder { label: label.into(), pose, primitives: Vec::new() };
        build(&mut builder);
        let (centre, half_size) = merge_boxes(builder.primitives.iter().map(Primitive::get_bounds));
        self.objects.push(SceneObject { primitives: builder.primitives, centre, half_size });
    }

    /// The primitives of all objects whose AABB, expanded by `margin`, intersects `ray`.
    pub fn find_near_ray(&self, ray: &Ray, margin: f32) -> impl Iterator<Item = &Primitive<M>> {
        let intersects = move |object: &&SceneObject<M>| {
            let half_size = object.half_size.add_scalar(margin);
            let (t_near, t_far) = ray.intersect_box(object.centre, half_size);
            t_near <= t_far
        };
        self.objects.iter().filter(intersects).flat_map(|object| &object.primitives)
    }
}

/// The interval `centre` ± `radius`.
pub fn span(centre: f32, radius: f32) -> [f32; 2] {
    [centre - radius, centre + radius]
}
