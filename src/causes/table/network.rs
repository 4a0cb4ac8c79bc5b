//! Addresses, routes, DNS and firewalls.

use super::prelude::*;

pub static CAUSES: &[Cause] = &[
    Cause {
        kind: &FindingKind {
            id: "subnet-full",
            family: Some(Family::Network),
            meaning: "The subnet or address range has too few free IP addresses. A rollout needs extra for \
                      its surge, and a node may reserve one for each pod.",
            remediation: "Free addresses, add a subnet or range, or lower the surge, the node count or the \
                          pods per node.",
            avoid: "Do not delete working nodes to make room.",
        },
        applied: Applied::UsuallyNot,
        signatures: &[
            "InsufficientSubnetSize|SubnetIsFull|InsufficientFreeAddresses|IpNotAvailable|\
             InsufficientCidrBlocks",
            "Pre-allocated IPs … exceeds IPs available",
            "IP_SPACE_EXHAUSTED|does not have available private IP space|not enough free addresses in subnet",
            "IP space of … is exhausted",
            "scale.up.error.ip.space.exhausted",
            "does not have enough capacity for … IP addresses",
            "failed to assign an IP address|no IP addresses available",
        ],
        wording: &[
            "not enough|not have enough|insufficient|no free|no available|out of|no more … IP addresses|\
             IP address|IPs|IP space|free addresses",
            "subnet|subnetwork|CIDR|IP range|secondary range|pod range|address space … is full|exhausted|\
             too small|not large enough",
        ],
        summary: "There are not enough free IP addresses.",
        detail: details::addresses_short,
        check: "Compare the free addresses with nodes times addresses per node, counting the surge and the \
                autoscaler's maximum.",
        sample: "(SubnetIsFull) Subnet apps has no room for 31 more addresses.",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &FindingKind {
            id: "aks-node-cannot-connect",
            family: Some(Family::Network),
            meaning: "A new AKS node could not reach the API server, DNS or a download site while it was \
                      being set up.",
            remediation: "Allow that traffic in the firewall, route table, security group or DNS server. \
                          Then retry through the pool, with `rolltop roll POOL`.",
            avoid: "Never reimage or update the node through its scale set: AKS manages it.",
        },
        cloud: Some(CloudName::Azure),
        applied: Applied::Yes,
        signatures: &[
            "vmssCSE|cse-agent|cse-master|VMExtensionCSE + exit status=50|exit status=51|exit status=52|\
             exit status=53",
            "vmssCSE|cse-agent|cse-master + exit status=31|exit status=41|exit status=99|exit status=211",
            "OutboundConnFail|K8SAPIServerConnFail|K8SAPIServerDNSLookupFail|K8SAPIServerAzureDNSLookupFail",
            "CniDownloadTimeout|K8SDownloadTimeout|OrasPullNetworkTimeout|CHECK_API_SERVER_CONNECTIVITY",
            "Unable to establish outbound connection from agents|Unable to establish connection from agents",
            "Agents are unable to resolve Kubernetes API server name",
        ],
        summary: "A new AKS node has no working network path.",
        detail: details::aks_exit_status,
        check: "From a VM in the nodes' subnet, resolve the API server's name and connect to it and to \
                mcr.microsoft.com on port 443.",
        sample: "VM has reported a failure when processing extension 'vmssCSE': exit status=52",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &FindingKind {
            id: "network-misconfigured",
            family: Some(Family::Network),
            meaning: "The subnet, address range, route or load balancer does not suit this group.",
            remediation: "Correct the network setting that the error names, or choose another subnet or \
                          range, and apply again.",
            avoid: "Do not resize or recreate a subnet that running instances use.",
        },
        applied: Applied::UsuallyNot,
        signatures: &[
            "CidrOverlap|DnsServiceIpOutOfServiceCidr|NetcfgInvalidSubnet|NetcfgSubnetRange|\
             SubnetIsDelegated",
            "SubnetWithExternalResourcesCannotBeUsed|InvalidLoadBalancerProfileAllocatedOutboundPorts",
            "CreateOrUpdateVirtualNetworkLinkFailed|RouteTableMissingDefaultRoute|\
             ExistingRouteTableNotAssociated",
            "Ec2SubnetInvalidConfiguration|Ec2SubnetMissingIpv6Assignment|\
             does not automatically assign public IP",
            "InvalidSubnet.Conflict|InvalidSubnet.Range|PrivateIPAddressNotInSubnet|\
             belong to different networks",
            "mis-configured subnets|Expected public subnets with property",
        ],
        wording: &[
            "CIDR|IP range|subnet|subnetwork|address space|address prefix … overlaps|overlap|overlapping|\
             conflicts with existing|is conflicted with",
            "overlaps with|overlap with|conflicts with existing … network|subnet|subnetwork|range|CIDR|route",
            "conflicts with|conflict with … IP range|CIDR|address range|address space|subnetwork",
            "subnet|subnets … same VPC|same virtual network|same network|different VPC|\
             different networks|different virtual network",
            "CIDR|IP range|IP address … not within|not contained in|outside the range|outside of the|\
             does not belong to",
        ],
        summary: "The network configuration does not work for this group.",
        check: "Compare the group's subnets and ranges with those of its network, its cluster and any \
                peered network.",
        sample: "(ServiceCidrOverlapExistingSubnetsCidr) 10.0.0.0/16 is taken.",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &FindingKind {
            id: "endpoint-unreachable",
            family: Some(Family::Network),
            meaning: "A connection to an API or to the cluster failed, because of DNS, a route, a firewall, \
                      a proxy or TLS.",
            remediation: "Restore the network path to the host that the error names, then read the group's \
                          state before you retry.",
            avoid: "Do not assume that nothing changed: a request can arrive although its reply is lost.",
        },
        applied: Applied::Unknown,
        signatures: &[
            "ClusterUnreachable|VMAgentStatusCommunicationError|Could not connect to the endpoint URL",
            "has not reported status for VM agent",
        ],
        wording: &[
            "no such host|connection refused|connection reset by peer|connection timed out|\
             network is unreachable",
            "no route to host|TLS handshake timeout|Could not resolve host|Name or service not known|\
             failure in name resolution",
            "dial tcp … i/o timeout",
            "must have|must allow|requires|has no|does not have … outbound connectivity|outbound access|\
             internet access|route to the",
            "Unable to connect to the server|Failed to establish a new connection|\
             certificate signed by unknown authority",
            "CERTIFICATE_VERIFY_FAILED|getaddrinfo ENOTFOUND|ECONNREFUSED|ECONNRESET",
        ],
        summary: "A host could not be reached.",
        check: "From the machine that reported this, resolve the host and connect to its port. A private \
                endpoint needs a route into its network.",
        sample: "ClusterUnreachable: the nodes get no answer from the API server",
        ..Cause::DEFAULT
    },
];
