//! Reads what a group's own read leaves out about one member: its boot log and its address.

use std::net::IpAddr;

use super::{Engine, Error, Result, Selector};
use crate::fleet::{BootLog, Group, Member, Row};
use crate::http::ErrorKind;
use crate::planner::{ListingGaps, Resolver, find_member, list_members};
use crate::text::Text;

impl Engine {
    /// Returns the IP address of the member with this id. Its Node, if it has one, saves the call.
    pub async fn member_address(&self, row: &Row, id: &str) -> Result<Option<IpAddr>> {
        let Some(member) = row.group.members().iter().find(|member| member.id == id) else { return Ok(None) };
        if let Some(address) = member.node.as_ref().and_then(|node| node.address) {
            return Ok(Some(address));
        }
        let address = self.planner.source(&row.source)?.cloud.member_address(&row.group, member).await;
        address.map_err(|error| Error::Incomplete(error.kind.label().into()))
    }

    /// Returns the last `max_lines` lines of the named member's log, or else of the newest failing member's.
    pub async fn boot_log(
        &self,
        selector: &Selector,
        member: Option<&str>,
        max_lines: usize,
    ) -> Result<BootLog> {
        self.state.load().await;
        let resolved = Resolver::new(&self.sources, ListingGaps::Refuse).resolve(selector).await?;
        let [only] = resolved.as_slice() else {
            let names = Text::list(resolved.iter().map(|it| &it.resource.name), 8);
            return Err(Error::usage(format!(
                "logs takes one group, and this matches {names}; name one of them"
            )));
        };
        let (source, id) = (self.planner.source(&only.source)?, &only.resource.id);
        let unit = source.read_detailed(id).await.map_err(|error| match error.kind {
            ErrorKind::NotFound => Error::no_such_group(id, &error),
            _ => Error::unreadable(&only.resource, &error),
        })?;
        let group = unit
            .iter()
            .find(|group| group.id == *id)
            .ok_or_else(|| Error::usage(format!("there is no group {id}")))?;
        let member = match member {
            Some(name) => find_member(group, name)?,
            None => newest_failing(group)?,
        };
        let raw = source.cloud.boot_log(group, member).await;
        let raw = raw.map_err(|error| {
            Error::Failed(format!("the boot log of {} cannot be read: {error}", member.name).into())
        })?;
        let name = member.name.clone();
        // Redacting and searching a megabyte of log would delay polling.
        let parsed = tokio::task::spawn_blocking(move || BootLog::new(name, &raw, max_lines)).await;
        parsed.map_err(|panic| Error::Failed(Text::of(panic)))
    }
}

fn newest_failing(group: &Group) -> Result<&Member> {
    // `max_by_key` returns the last of equals, so without creation times this picks the first in the list.
    let newest = group
        .members()
        .iter()
        .rev()
        .filter(|member| member.is_failing())
        .max_by_key(|member| member.created_at);
    newest.ok_or_else(|| {
        Error::usage(format!(
            "no {} of {} is failing; name one. {}",
            group.member_noun(),
            group.name,
            list_members(group)
        ))
    })
}
