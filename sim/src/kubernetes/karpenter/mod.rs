//! Simulates Karpenter v1. No controller was recorded: it follows Karpenter's documentation, source and CRDs.

mod class;
mod object;
mod pool;
mod render;
mod scenario;

use std::collections::BTreeMap;

use http::Method;
use serde_json::{Value, json};

use self::class::Class;
use self::object::Object;
use self::pool::{Images, Pool, Surroundings};
pub use self::scenario::{ClassSpec, NodePoolSpec};
use super::list::List;
use super::scenario::ClusterSpec;
use super::status;
use crate::clock::{Clock, Moment};
use crate::exchange::Reply;
use crate::node_host::{Hold, Machine};

pub struct Karpenter {
    pub is_installed: bool,
    classes: BTreeMap<String, Class>,
    pools: BTreeMap<String, Pool>,
    surroundings: Surroundings,
}

impl Karpenter {
    pub fn new(cluster: &ClusterSpec) -> Result<Self, String> {
        let images = Images::new(cluster);
        let mut classes: BTreeMap<_, _> =
            cluster.classes.iter().map(|spec| (spec.name.clone(), Class::new(spec, &images))).collect();
        let mut pools = BTreeMap::new();
        for spec in &cluster.node_pools {
            let class = classes.entry(spec.class.clone()).or_insert_with(|| {
                Class::new(&ClassSpec { name: spec.class.clone(), ..ClassSpec::default() }, &images)
            });
            if pools.insert(spec.name.clone(), Pool::new(spec, class)).is_some() {
                return Err(format!("there are two NodePools named {}", spec.name));
            }
        }
        let surroundings = Surroundings { images, held: Vec::new(), not_ready: Vec::new() };
        Ok(Self { is_installed: !classes.is_empty(), classes, pools, surroundings })
    }

    pub fn advance(&mut self, now: Moment) {
        for class in self.classes.values_mut() {
            class.advance(now, &self.surroundings.images);
        }
        for pool in self.pools.values_mut() {
            if let Some(class) = self.classes.get(pool.class()) {
                pool.advance(now, class, &self.surroundings);
            }
        }
    }

    pub fn hold(&mut self, held: &[Hold], not_ready: Vec<String>) {
        (self.surroundings.held, self.surroundings.not_ready) = (held.to_vec(), not_ready);
    }

    pub fn machines(&self) -> impl Iterator<Item = Machine> {
        self.pools.values().flat_map(Pool::machines)
    }

    pub fn events(&self, clock: &Clock) -> Vec<Value> {
        self.pools.values().flat_map(|pool| render::events(pool, &self.surroundings, clock)).collect()
    }

    pub fn answer(&mut self, list: &List, clock: &Clock) -> Result<Reply, Reply> {
        let (route, version) = (list.route, list.route.api_version());
        let is_of_route =
            |class: &Class| class.kind.api_version() == version && class.kind.resource() == route.resource;
        if list.request.method == Method::PATCH {
            let name = route.name.unwrap_or_default();
            let object = match (version.as_str(), route.resource) {
                ("karpenter.sh/v1", "nodepools") => self.pools.get_mut(name).map(|pool| &mut pool.object),
                _ => self.classes.get_mut(name).filter(|it| is_of_route(it)).map(|class| &mut class.object),
            };
            object.ok_or_else(|| status::not_found(route))?.patch(list.request, route, clock.now())?;
        } else if list.request.method != Method::GET || !self.is_installed {
            return Err(status::no_route());
        }
        let pools = self.pools.values();
        match (version.as_str(), route.resource) {
            ("karpenter.sh/v1", "nodepools") => {
                let render = |pool: &Pool| render::pool(pool, self.classes.get(pool.class()), clock);
                list.of_objects("NodePool", pools.map(render).collect())
            }
            ("karpenter.sh/v1", "nodeclaims") => {
                list.of_objects("NodeClaim", pools.flat_map(|pool| render::claims(pool, clock)).collect())
            }
            _ => {
                let classes: Vec<_> = self.classes.values().filter(|class| is_of_route(class)).collect();
                let kind = classes.first().ok_or_else(status::no_route)?.kind.name();
                list.of_objects(kind, classes.iter().map(|class| render::class(class, clock)).collect())
            }
        }
    }

    pub fn edit_pool(&mut self, name: &str, patch: Value, now: Moment) -> Result<(), String> {
        edit(self.pools.get_mut(name).map(|pool| &mut pool.object), patch, now)
    }

    pub fn edit_class(&mut self, name: &str, patch: Value, now: Moment) -> Result<(), String> {
        edit(self.classes.get_mut(name).map(|class| &mut class.object), patch, now)
    }

    pub fn delete_pool(&mut self, name: &str) {
        self.pools.remove(name);
    }

    pub fn state(&self) -> Value {
        let pools = self.pools.iter().map(|(name, it)| (name, it.state(self.classes.get(it.class()))));
        let classes = self.classes.iter().map(|(name, class)| (name, class.object.spec().clone()));
        json!({ "node_pools": Value::from_iter(pools), "classes": Value::from_iter(classes) })
    }
}

fn edit(object: Option<&mut Object>, patch: Value, now: Moment) -> Result<(), String> {
    let object = object.ok_or("there is no such object")?;
    object.resource_version += 1;
    object.merge(patch, "kubectl-patch", now)
}
