//! Every cluster, and the indexes by which a request finds one.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::cluster::Cluster;
use super::envelope::ApiError;
use super::flavour::Flavour;
use super::fleet::{DEFAULT_ACCOUNT, Fleet, Generate};
use crate::clock::Moment;
use crate::exchange::Request;

#[derive(Default)]
pub struct Organisation {
    clusters: Vec<Cluster>,
    accounts: BTreeSet<String>,
    /// A cluster's position, by its own id and by the id of each of its node groups.
    by_id: HashMap<String, usize>,
    by_account: HashMap<(String, Flavour), Vec<usize>>,
}

/// The account and flavour that a request is addressed to.
pub struct Scope {
    account: String,
    pub flavour: Flavour,
}

impl Organisation {
    pub fn new(fleet: Fleet) -> Result<Self, String> {
        let bad_images: Arc<[String]> = fleet.bad_images.into();
        let mut organisation = Self::default();
        let generated = fleet.generate.iter().flat_map(Generate::clusters);
        for (spec, number) in fleet.clusters.into_iter().chain(generated).zip(1..) {
            organisation.add(Cluster::new(spec, number, Arc::clone(&bad_images))?)?;
        }
        if organisation.accounts.is_empty() {
            organisation.accounts.insert(DEFAULT_ACCOUNT.to_owned());
        }
        Ok(organisation)
    }

    fn add(&mut self, cluster: Cluster) -> Result<(), String> {
        let position = self.clusters.len();
        for id in cluster.groups.iter().map(|group| &group.id).chain([&cluster.id]) {
            if self.by_id.insert(id.clone(), position).is_some() {
                return Err(format!("the id {id} is used twice"));
            }
        }
        self.accounts.insert(cluster.account.clone());
        self.by_account.entry((cluster.account.clone(), cluster.flavour)).or_default().push(position);
        self.clusters.push(cluster);
        Ok(())
    }

    pub fn accounts(&self) -> impl Iterator<Item = &str> {
        self.accounts.iter().map(String::as_str)
    }

    /// A request without `accountId` goes to the organisation's default account.
    pub fn scope(&self, flavour: Flavour, request: &Request) -> Result<Scope, ApiError> {
        match request.param("accountId").or_else(|| self.accounts().next()) {
            Some(account) if self.accounts.contains(account) => {
                Ok(Scope { account: account.to_owned(), flavour })
            }
            _ => Err(ApiError::forbidden()),
        }
    }

    pub fn named(&self, name: &str) -> Option<&Cluster> {
        self.clusters.iter().find(|cluster| cluster.name == name)
    }

    pub fn named_mut(&mut self, name: &str) -> Option<&mut Cluster> {
        self.clusters.iter_mut().find(|cluster| cluster.name == name)
    }

    pub fn all_clusters(&mut self, now: Moment) -> &mut [Cluster] {
        for cluster in &mut self.clusters {
            cluster.advance(now);
        }
        &mut self.clusters
    }

    pub fn clusters_in(&mut self, scope: &Scope, now: Moment) -> Vec<&Cluster> {
        let positions = self.by_account.get(&(scope.account.clone(), scope.flavour));
        for &position in positions.into_iter().flatten() {
            if let Some(cluster) = self.clusters.get_mut(position) {
                cluster.advance(now);
            }
        }
        positions.into_iter().flatten().filter_map(|&position| self.clusters.get(position)).collect()
    }

    pub fn cluster(&mut self, scope: &Scope, id: &str, now: Moment) -> Result<&mut Cluster, ApiError> {
        let code = match scope.flavour {
            Flavour::Ecs => "CANT_GET_OCEAN_CLUSTER",
            _ => "CLUSTER_DOESNT_EXIST",
        };
        // Invented: the message and the status.
        let missing = || ApiError::bad_request(code, format!("Cluster {id} does not exist"));
        self.cluster_containing(scope, id, now).filter(|cluster| cluster.id == id).ok_or_else(missing)
    }

    /// Returns the cluster that contains a node group, and the group's number in it.
    pub fn group(&mut self, scope: &Scope, id: &str, now: Moment) -> Result<(&mut Cluster, u32), ApiError> {
        let code = match scope.flavour {
            Flavour::Ecs => "CANT_GET_OCEAN_ECS_LAUNCH_SPEC",
            _ => "CANT_GET_OCEAN_LAUNCH_SPEC",
        };
        // Invented: the message and the status.
        let missing = || ApiError::bad_request(code, format!("Launch spec {id} does not exist"));
        let cluster = self.cluster_containing(scope, id, now).ok_or_else(missing)?;
        let number = cluster.group_with_id(id).ok_or_else(missing)?;
        Ok((cluster, number))
    }

    fn cluster_containing(&mut self, scope: &Scope, id: &str, now: Moment) -> Option<&mut Cluster> {
        let cluster = self.clusters.get_mut(*self.by_id.get(id)?)?;
        cluster.advance(now);
        (cluster.account == scope.account && cluster.flavour == scope.flavour).then_some(cluster)
    }
}
