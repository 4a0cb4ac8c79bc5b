//! The GKE calls that read clusters, node pools and operations.

use http::Method;

use super::wire::{ClusterEndpoints, Clusters, NodePool, Operations};
use crate::clouds::gcp::client::Client;
use crate::clouds::gcp::ids::PoolId;
use crate::http::{Request, Result};

/// Builds a request to the GKE API.
pub fn container(method: Method, path: &str) -> Result<Request> {
    Request::to(method, "https://container.googleapis.com/v1", path)
}

/// `location_path` is `projects/PROJECT/locations/LOCATION`, where `-` means every location.
pub async fn list_clusters(client: &Client, location_path: &str) -> Result<Clusters> {
    client.reader.json(&container(Method::GET, &format!("{location_path}/clusters"))?).await
}

pub async fn list_pool_operations(client: &Client, location_path: &str) -> Result<Operations> {
    client.reader.json(&container(Method::GET, &format!("{location_path}/operations"))?).await
}

pub async fn get_node_pool(client: &Client, id: &PoolId) -> Result<NodePool> {
    client.reader.json(&container(Method::GET, &id.to_string())?).await
}

/// Returns every host at which the API server of the pool's cluster can be reached.
pub async fn cluster_hosts(client: &Client, id: &PoolId) -> Result<Vec<String>> {
    let path = format!("{}/clusters/{}", id.location_path(), id.cluster);
    let cluster: ClusterEndpoints = client.reader.json(&container(Method::GET, &path)?).await?;
    Ok(cluster.hosts())
}
