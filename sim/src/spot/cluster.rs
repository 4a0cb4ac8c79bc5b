//! A cluster with its node groups and nodes, and the events that its scenario schedules.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::flavour::Flavour;
use super::fleet::{ClusterSpec, GroupSpec, RollSpec};
use super::roll::{Roll, RollRequest, Targets};
use super::settings::{self, Shutdown};
use crate::clock::{Moment, Span};

const CLUSTER_AGE: Span = Span::seconds(90 * 86_400);
const NODE_AGE: Span = Span::seconds(9 * 86_400);
const CHANGE_AGE: Span = Span::seconds(600);

pub struct Cluster {
    number: u32,
    serials: u32,
    bad_images: Arc<[String]>,
    new_nodes_go_silent: bool,
    /// The scenario's future events, by time and then by the order in which they were added.
    scheduled: BTreeMap<(Moment, u32), ScheduledEvent>,
    pub id: String,
    pub name: String,
    pub account: String,
    pub flavour: Flavour,
    pub region: String,
    pub image: Arc<str>,
    pub created: Moment,
    pub updated: Moment,
    pub batch_time: Span,
    pub controller_inactive_since: Option<Moment>,
    launch_error: Option<String>,
    pub slow_stop: bool,
    /// Settings that the simulator reports and does not act on.
    pub settings: Value,
    pub shutdown: Option<Shutdown>,
    /// By node group, the lowest number of nodes that have been serving.
    pub fewest_serving: HashMap<Option<u32>, usize>,
    pub groups: Vec<Group>,
    pub nodes: Vec<Node>,
    /// The names of the nodes that cannot be drained.
    pub held: Vec<String>,
    pub rolls: Vec<Roll>,
    pub log: Vec<LogLine>,
}

pub struct Group {
    pub number: u32,
    pub id: String,
    pub name: String,
    pub image: Image,
    pub updated: Moment,
    pub drops_writes: bool,
    pub shutdown: Option<Shutdown>,
    /// Settings that the simulator stores and does not act on.
    pub settings: Map<String, Value>,
}

#[derive(Clone)]
pub enum Image {
    Inherited,
    One(Arc<str>),
    PerArchitecture(Vec<Arc<str>>),
}

#[derive(Clone)]
pub struct Node {
    pub serial: u32,
    /// `None` for a node of the cluster's template.
    pub group: Option<u32>,
    pub image: Arc<str>,
    pub created: Moment,
    pub registration: Registration,
    /// How many replacements led to this node.
    pub generation: u32,
    pub budgeted: bool,
    /// The node was launched as a replacement and has not taken over yet.
    pub surplus: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Registration {
    Registered,
    Registering,
    Failed,
    /// It registered, and has stopped reporting.
    NotReporting,
}

pub struct LogLine {
    pub at: Moment,
    pub severity: &'static str,
    pub message: String,
}

enum ScheduledEvent {
    Edit(u32, Image),
    Roll(RollRequest),
    Stop,
}

impl Cluster {
    pub fn new(spec: ClusterSpec, number: u32, bad_images: Arc<[String]>) -> Result<Self, String> {
        let created = Moment::START - CLUSTER_AGE;
        let has_silent_nodes = spec.new_nodes_go_silent || spec.groups.iter().any(|group| group.silent > 0);
        if has_silent_nodes && spec.flavour != Flavour::Aks {
            return Err(format!(
                "cluster {} is not on AKS, the only flavour that reports silent nodes",
                spec.name
            ));
        }
        let mut cluster = Self {
            settings: settings::of_cluster(&spec),
            shutdown: spec.shutdown_hours,
            fewest_serving: HashMap::new(),
            new_nodes_go_silent: false,
            number,
            serials: 0,
            bad_images,
            scheduled: BTreeMap::new(),
            id: spec.id.unwrap_or_else(|| format!("o-{:08x}", scramble(number))),
            name: spec.name,
            account: spec.account,
            flavour: spec.flavour,
            region: spec.region.unwrap_or_else(|| spec.flavour.default_region().to_owned()),
            image: spec.image.as_deref().unwrap_or(spec.flavour.default_image()).into(),
            created,
            updated: created,
            batch_time: spec.batch_time,
            controller_inactive_since: spec.controller_silent.map(|ago| Moment::START - ago),
            launch_error: spec.launch_error,
            slow_stop: spec.slow_stop,
            groups: Vec::new(),
            nodes: Vec::new(),
            held: Vec::new(),
            rolls: Vec::new(),
            log: Vec::new(),
        };
        let nodes = if cluster.shutdown == Some(Shutdown::Now) { 0 } else { spec.nodes };
        for _ in 0..nodes {
            cluster.launch(None, Moment::START - NODE_AGE);
        }
        for group in spec.groups {
            cluster.add_group(group)?;
        }
        for roll in spec.rolls {
            cluster.schedule_roll(roll, Moment::START)?;
        }
        cluster.new_nodes_go_silent = spec.new_nodes_go_silent;
        cluster.count_serving();
        Ok(cluster)
    }

    fn add_group(&mut self, spec: GroupSpec) -> Result<(), String> {
        if self.flavour == Flavour::Ecs && spec.shutdown_hours.is_some() {
            return Err(format!(
                "node group {} is on ECS, where only a cluster has shutdown hours",
                spec.name
            ));
        }
        let settings = settings::of_group(&spec, self.flavour).as_object().cloned().unwrap_or_default();
        let image = match (spec.image, spec.images.is_empty()) {
            (None, true) => Image::Inherited,
            (Some(image), true) => Image::One(image.into()),
            (None, false) => Image::PerArchitecture(spec.images.into_iter().map(Arc::from).collect()),
            (Some(_), false) => return Err(format!("node group {} has both image and images", spec.name)),
        };
        if self.group_named(&spec.name).is_ok() {
            return Err(format!("cluster {} has two node groups named {}", self.name, spec.name));
        }
        let number = self.next_serial();
        if let Some(ago) = spec.changed.or(spec.was.as_ref().map(|_| CHANGE_AGE)) {
            self.schedule(Moment::START - ago, ScheduledEvent::Edit(number, image.clone()));
        }
        let prefix = if self.flavour == Flavour::Aks { "vng" } else { "ols" };
        self.groups.push(Group {
            number,
            id: spec.id.unwrap_or_else(|| self.make_id(prefix, self.groups.len())),
            name: spec.name,
            image: spec.was.map_or(image, |was| Image::One(was.into())),
            updated: self.created,
            drops_writes: spec.drops_writes,
            shutdown: spec.shutdown_hours,
            settings,
        });
        if [self.shutdown, spec.shutdown_hours].contains(&Some(Shutdown::Now)) {
            return Ok(());
        }
        if spec.min_nodes > Some(spec.nodes) {
            self.try_launch(Moment::START);
        }
        for index in 0..spec.nodes {
            self.launch(Some(number), Moment::START - NODE_AGE);
            if let Some(node) = self.nodes.last_mut() {
                node.budgeted = spec.nodes - index <= spec.budgeted;
                if index < spec.unhealthy {
                    node.registration = Registration::Failed;
                } else if index - spec.unhealthy < spec.silent {
                    node.registration = Registration::NotReporting;
                }
            }
        }
        Ok(())
    }

    pub fn schedule_roll(&mut self, spec: RollSpec, now: Moment) -> Result<(), String> {
        let groups: Vec<u32> =
            spec.groups.iter().map(|name| self.group_named(name)).collect::<Result<_, _>>()?;
        let begins = now - spec.began + spec.begins;
        let defaults = RollRequest::defaults(self.flavour);
        let request = RollRequest {
            targets: if groups.is_empty() { Targets::Cluster } else { Targets::Groups(groups) },
            batch_percent: spec.batch.unwrap_or(defaults.batch_percent),
            respect_pdb: spec.respect_pdb.unwrap_or(self.flavour != Flavour::Ecs),
            comment: spec.comment,
            batch_time: spec.batch_time,
            hangs_after: spec.hangs_after,
            ..defaults
        };
        self.schedule(begins, ScheduledEvent::Roll(request));
        if let Some(after) = spec.stopped_after {
            self.schedule(begins + after, ScheduledEvent::Stop);
        }
        Ok(())
    }

    fn schedule(&mut self, at: Moment, event: ScheduledEvent) {
        let serial = self.next_serial();
        self.scheduled.insert((at, serial), event);
    }

    /// Applies the scenario's events and the roll's batches that are due, in order.
    pub fn advance(&mut self, now: Moment) {
        while let Some(entry) = self.scheduled.first_entry().filter(|entry| entry.key().0 <= now) {
            let ((at, _), event) = entry.remove_entry();
            self.run_batches(at);
            match event {
                ScheduledEvent::Edit(group, image) => self.set_image(group, image, at),
                ScheduledEvent::Stop => self.stop_roll(at),
                ScheduledEvent::Roll(request) => {
                    if self.start_roll(request, at).is_err() {
                        // Invented.
                        self.add_log_line(at, "WARN", "A scheduled roll could not start.".to_owned());
                    }
                }
            }
        }
        self.run_batches(now);
    }

    pub fn set_image(&mut self, group: u32, image: Image, now: Moment) {
        if let Some(group) = self.group_mut(group) {
            group.image = image;
            group.updated = now;
        }
    }

    /// Adds a node on its group's image, as the autoscaler would.
    pub fn launch(&mut self, group: Option<u32>, now: Moment) {
        let image = self.image_for(group);
        let registration = self.registration_for(&image);
        let serial = self.next_serial();
        self.nodes.push(Node {
            serial,
            group,
            image,
            created: now,
            registration,
            generation: 0,
            budgeted: false,
            surplus: false,
        });
    }

    /// Returns whether the cloud accepts a launch, and logs its error if it does not.
    // Invented: Spot's FAQ shows this line only for AWS, and the other flavours get the same one.
    pub fn try_launch(&mut self, now: Moment) -> bool {
        let Some(error) = &self.launch_error else { return true };
        self.add_log_line(now, "ERROR", format!("Can't Spin Instances: {error}"));
        false
    }

    /// Every simulated node is of the first architecture.
    pub fn image_for(&self, group: Option<u32>) -> Arc<str> {
        let own = match group.and_then(|number| self.group(number)).map(|group| &group.image) {
            Some(Image::One(image)) => Some(image),
            Some(Image::PerArchitecture(images)) => images.first(),
            Some(Image::Inherited) | None => None,
        };
        Arc::clone(own.unwrap_or(&self.image))
    }

    pub fn registration_for(&self, image: &str) -> Registration {
        if self.bad_images.iter().any(|bad| bad == image) {
            Registration::Failed
        } else if self.new_nodes_go_silent {
            Registration::NotReporting
        } else {
            Registration::Registered
        }
    }

    /// Updates `fewest_serving`. Call this after anything that can remove a serving node.
    pub fn count_serving(&mut self) {
        let groups = self.groups.iter().map(|group| Some(group.number)).chain([None]);
        let mut serving: HashMap<_, usize> = groups.map(|group| (group, 0)).collect();
        for node in self.nodes.iter().filter(|node| node.registration == Registration::Registered) {
            *serving.entry(node.group).or_default() += 1;
        }
        for (group, count) in serving {
            let fewest = self.fewest_serving.entry(group).or_insert(count);
            *fewest = count.min(*fewest);
        }
    }

    pub fn add_log_line(&mut self, at: Moment, severity: &'static str, message: String) {
        self.log.push(LogLine { at, severity, message });
    }

    pub fn next_serial(&mut self) -> u32 {
        self.serials += 1;
        self.serials
    }

    /// Makes an id for the `index`th node group or roll of this cluster. It is unique in the organisation.
    pub fn make_id(&self, prefix: &str, index: usize) -> String {
        format!("{prefix}-{:08x}", scramble((self.number << 12).wrapping_add(index as u32)))
    }

    pub fn node_id(&self, serial: u32) -> String {
        let (cluster, node) = (scramble(self.number), scramble(serial));
        match self.flavour {
            Flavour::Aws | Flavour::Ecs => format!("i-0{node:08x}{:08x}", cluster ^ node.rotate_left(13)),
            Flavour::Gke => format!("sin-{node:08x}"),
            Flavour::Aks => format!("aks-omnp{:04x}-vmss{serial:06x}", cluster >> 16),
        }
    }

    pub fn group(&self, number: u32) -> Option<&Group> {
        self.groups.get(self.groups.binary_search_by_key(&number, |group| group.number).ok()?)
    }

    pub fn group_mut(&mut self, number: u32) -> Option<&mut Group> {
        self.groups.iter_mut().find(|group| group.number == number)
    }

    pub fn group_with_id(&self, id: &str) -> Option<u32> {
        self.groups.iter().find(|group| group.id == id).map(|group| group.number)
    }

    pub fn group_named(&self, name: &str) -> Result<u32, String> {
        let group = self.groups.iter().find(|group| group.name == name);
        group
            .map(|group| group.number)
            .ok_or_else(|| format!("cluster {} has no node group {name}", self.name))
    }
}

/// Makes a counter look like an id. An odd multiplier maps no two numbers to the same one.
fn scramble(number: u32) -> u32 {
    number.wrapping_mul(0x9e37_79b1)
}
