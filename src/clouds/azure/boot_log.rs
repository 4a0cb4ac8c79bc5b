//! Reads an instance's serial log from boot diagnostics.

use http::Method;
use serde::Deserialize;

use super::client::Client;
use super::ids::{ArmKind, scale_set_of};
use super::scale_set::api::get_model;
use crate::fleet::{Group, Member};
use crate::http::{Error, ErrorKind, Result, SignedUrl, Tail};
use crate::text::{decode, quoted};

const MAX_LOG_BYTES: usize = 1 << 20;

/// The link is used at once. By default it would be valid for two hours.
const LINK_LIFETIME_MINUTES: &str = "5";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BootDiagnostics {
    serial_console_log_blob_uri: Option<SignedUrl>,
}

pub async fn read_boot_log(client: &Client, group: &Group, member: &Member) -> Result<String> {
    let set = scale_set_of(group)?;
    let (resource, instance_path, how_to_enable) = if get_model(client, &set).await?.is_flexible() {
        let vm = set.sibling(ArmKind::Vm, &member.id);
        let command = format!("`az vm boot-diagnostics enable {}`", vm.az_options());
        (vm, String::new(), command)
    } else {
        let commands = format!(
            "`az vmss update {options} --set virtualMachineProfile.diagnosticsProfile.bootDiagnostics.enabled=true`, \
             which updates every instance in Rolling and Automatic mode; in Manual mode, follow it with \
             `az vmss update-instances {options} --instance-ids {}`",
            quoted(&member.id),
            options = set.az_options(),
        );
        (set, format!("/virtualMachines/{}", member.id), commands)
    };
    let fix = format!("turn boot diagnostics on with {how_to_enable}");

    // This POST changes nothing, so it goes through the reader.
    let request = client
        .resource_request(Method::POST, &resource, &format!("{instance_path}/retrieveBootDiagnosticsData"))?
        .query("sasUriExpirationTimeInMinutes", LINK_LIFETIME_MINUTES);
    let link = match client.reader.json::<BootDiagnostics>(&request).await {
        Err(error) if says_logs_are_off(&error) => return Err(error.with_fix(fix)),
        reply => reply?.serial_console_log_blob_uri,
    };
    let link =
        link.ok_or_else(|| Error::new(ErrorKind::NotFound, "Azure has no serial log for it").with_fix(fix))?;
    let tail = client.reader.download_tail(&link, MAX_LOG_BYTES).await.map_err(with_storage_advice)?;
    Ok(log_text(&tail))
}

fn says_logs_are_off(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Conflict | ErrorKind::Rejected | ErrorKind::NotFound)
        && error.message.to_lowercase().contains("diagnostic")
}

fn with_storage_advice(error: Error) -> Error {
    match error.kind {
        ErrorKind::Forbidden => error.with_fix(
            "allow this machine in the firewall of the boot diagnostics storage account, or use managed storage",
        ),
        ErrorKind::NotFound => error.with_fix("Azure writes the log when the VM boots, so try again once it has started"),
        _ => error,
    }
}

/// The blob can be padded with NUL bytes, and a partial log starts in the middle of a line.
fn log_text(tail: &Tail) -> String {
    let text = decode(&tail.bytes).replace('\0', "");
    match text.split_once('\n') {
        Some((_, whole_lines)) if tail.is_partial => whole_lines.to_owned(),
        _ => text,
    }
}
