//! Tells apart groups that have the same name.

use std::collections::{HashMap, HashSet};

use super::{Group, Resource, ResourceId, SourceName};
use crate::text::Text;

/// The qualifiers of some groups, by id.
#[derive(Clone, Debug, Default)]
pub struct Qualifiers(HashMap<ResourceId, Text>);

impl Qualifiers {
    pub fn of(groups: &[(&SourceName, &Group)]) -> Self {
        let qualified = groups.iter().zip(qualifiers(groups));
        Self(qualified.filter_map(|((_, group), qualifier)| Some((group.id.clone(), qualifier?))).collect())
    }

    /// Adds those of a wider selection, which take precedence.
    pub fn with(mut self, wider: &Self) -> Self {
        self.0.extend(wider.0.clone());
        self
    }

    /// `queue`, or `queue (westeurope)` if another of the groups is called that too.
    pub fn name(&self, resource: &Resource) -> Text {
        match self.0.get(&resource.id) {
            Some(qualifier) => format!("{} ({qualifier})", resource.name).into(),
            None => resource.name.clone(),
        }
    }
}

/// For each group, what tells it apart from the others of its name in its cluster, if there are any.
pub fn qualifiers(groups: &[(&SourceName, &Group)]) -> Vec<Option<Text>> {
    let mut by_name: HashMap<_, Vec<usize>> = HashMap::with_capacity(groups.len());
    for (index, (_, group)) in groups.iter().enumerate() {
        by_name.entry((&group.name, group.parent.as_ref().map(|it| &it.name))).or_default().push(index);
    }
    let mut all = vec![None; groups.len()];
    for indexes in by_name.into_values().filter(|indexes| indexes.len() > 1) {
        let namesakes: Vec<_> = indexes.iter().filter_map(|&index| groups.get(index).copied()).collect();
        for (index, qualifier) in indexes.into_iter().zip(differences(&namesakes)) {
            if let Some(slot) = all.get_mut(index) {
                *slot = Some(qualifier);
            }
        }
    }
    all
}

/// Each group's name, as in `queue (westeurope)` or `cluster/pool` where the name alone would be ambiguous.
pub fn distinct_names(groups: &[(&SourceName, &Group)]) -> Vec<Text> {
    let mut uses: HashMap<&Text, usize> = HashMap::new();
    for (_, group) in groups {
        *uses.entry(&group.name).or_default() += 1;
    }
    let name = |((_, group), qualifier): (&(&SourceName, &Group), Option<Text>)| {
        let cluster = group.parent.as_ref().filter(|_| uses.get(&group.name) > Some(&1));
        let cluster = cluster.map(|it| format!("{}/", it.name)).unwrap_or_default();
        let qualifier = qualifier.map(|it| format!(" ({it})")).unwrap_or_default();
        format!("{cluster}{}{qualifier}", group.name).into()
    };
    groups.iter().zip(qualifiers(groups)).map(name).collect()
}

/// The first of location, source and account that differs between all the groups.
fn differences(groups: &[(&SourceName, &Group)]) -> Vec<Text> {
    let candidates: [fn(&SourceName, &Group) -> Text; 5] = [
        |_, group| group.location.clone(),
        |source, _| source.as_str().into(),
        |_, group| group.account.clone(),
        |source, group| format!("{source} {}", group.location).into(),
        |_, group| format!("{} {}", group.location, group.account).into(),
    ];
    let mut texts =
        candidates.into_iter().map(|of| groups.iter().map(|(source, group)| of(source, group)).collect());
    let is_distinct = |texts: &Vec<Text>| texts.iter().collect::<HashSet<_>>().len() == texts.len();
    texts.find(is_distinct).unwrap_or_else(|| differing_parts_of_ids(groups))
}

/// Two Azure scale sets can differ only in their resource group, which is part of the id.
fn differing_parts_of_ids(groups: &[(&SourceName, &Group)]) -> Vec<Text> {
    let ids = || groups.iter().map(|(_, group)| group.id.as_str());
    let first = ids().next().unwrap_or_default().split('/');
    let shared: HashSet<_> =
        first.filter(|part| ids().all(|id| id.split('/').any(|it| it == *part))).collect();
    ids().map(|id| Text::list(id.split('/').filter(|part| !shared.contains(part)), usize::MAX)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::{ResourceId, sample};

    #[test]
    fn only_a_repeated_name_is_qualified_and_by_what_differs() {
        let source = SourceName::new("prod");
        let names = |groups: [(&str, &str, &str); 2]| {
            let groups = groups.map(|(name, location, id)| Group {
                name: name.into(),
                location: location.into(),
                id: ResourceId::new(id),
                ..sample::group("")
            });
            distinct_names(&groups.each_ref().map(|group| (&source, group)))
        };
        assert_eq!(names([("a", "west", "/1"), ("b", "east", "/2")]), ["a", "b"]);
        assert_eq!(names([("a", "west", "/1"), ("a", "east", "/2")]), ["a (west)", "a (east)"]);
        assert_eq!(names([("a", "west", "/blue/a"), ("a", "west", "/green/a")]), ["a (blue)", "a (green)"]);
    }
}
