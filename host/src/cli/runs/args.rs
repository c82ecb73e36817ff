//! The arguments of `berth submit`.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Args, Command, FromArgMatches};

use crate::cli::args::Description;
use crate::cli::args::names::name;
use crate::cli::schedules::ScheduleFlags;
use crate::cli::sizing::GoalFlags;
use crate::model::units::Span;

const SPARK_HEADING: &str = "Options of spark-submit";
const CLUSTER_HEADING: &str = "The cluster, with --ephemeral; or the container, with --command";
const WITHIN_HELP: &str = "Choose the cheapest ephemeral cluster that is predicted to finish the workload in this time";

/// Each with the name of its value, if it takes one.
const SPARK_OPTIONS: [(&str, &str, &str); 26] = [
    ("class", "CLASS", "The main class of a Java or Scala application"),
    ("name", "NAME", "The application's name in Spark"),
    ("py-files", "FILES", "Python code, as packages' folders or .py, .zip or .egg files, separated by commas"),
    ("files", "FILES", "Files for the working folders of the driver and the executors"),
    ("archives", "FILES", "Archives to unpack in each executor's working folder"),
    ("jars", "FILES", "Jars for the driver's and the executors' class paths"),
    ("packages", "COORDINATES", "Maven packages for those class paths, as GROUP:ARTIFACT:VERSION"),
    ("exclude-packages", "COORDINATES", "Dependencies to leave out, as GROUP:ARTIFACT"),
    ("repositories", "URLS", "More Maven repositories"),
    ("driver-memory", "SIZE", "The driver's heap; its container gets Spark's overhead on top"),
    ("driver-cores", "N", "The CPUs of the driver's container"),
    ("driver-java-options", "OPTIONS", "Options for the driver's JVM"),
    ("driver-class-path", "PATH", "More entries for the driver's class path"),
    ("driver-library-path", "PATH", "More entries for the driver's library path"),
    ("executor-memory", "SIZE", "Each executor's heap [default: what fits a Worker]"),
    ("executor-cores", "N", "Each executor's cores [default: what fits a Worker]"),
    ("total-executor-cores", "N", "The most cores that the application takes [default: all]"),
    ("num-executors", "N", "The most executors that it takes; with --ephemeral, also how many Workers there are"),
    ("deploy-mode", "MODE", "Makes no difference: the driver always runs in the cluster"),
    ("proxy-user", "NAME", "The user to impersonate"),
    ("principal", "NAME", "The Kerberos principal"),
    ("keytab", "FILE", "That principal's keytab"),
    ("queue", "NAME", "Makes no difference: Berth has tenants and priorities instead"),
    ("supervise", "", "Makes no difference: use --retries"),
    ("load-spark-defaults", "", "Also read this machine's spark-defaults.conf, from SPARK_CONF_DIR or its Spark"),
    ("verbose", "", "Have spark-submit print its settings"),
];

/// Those of `up`'s flags that apply to an application too.
pub const SPARK_SETTINGS: [&str; 3] = ["conf", "properties-file", "requirements"];

/// Those that apply to the run's own container, in any cluster.
pub const CONTAINER_FLAGS: [&str; 4] = ["env", "secret-env", "image", "option"];

#[derive(Args)]
#[command(mut_arg("within", |flag| flag.requires("workload").help(WITHIN_HELP)))]
pub struct Submit {
    /// The cluster to run in; with --ephemeral, a name for the new one
    pub cluster: String,
    /// A file to upload, or a URL; and then the application's arguments
    #[arg(required_unless_present = "within", trailing_var_arg = true, value_name = "APPLICATION")]
    pub words: Vec<String>,
    /// Set the cluster up for this run, and take it down when the run ends
    #[arg(long)]
    pub ephemeral: bool,
    /// Return as soon as the run is stored
    #[arg(long)]
    pub no_wait: bool,
    /// End the run after this long, counted from now
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<Span>,
    /// Start it again after a failure, up to this many times; a lost instance or a preemption spends none
    #[arg(long, value_name = "N")]
    pub retries: Option<u32>,
    #[command(flatten)]
    pub schedule: ScheduleFlags,
    /// Name the run; the same request with the same key attaches to it, even once it has ended
    #[arg(long, value_parser = name)]
    pub key: Option<String>,
    /// Run a plain command, without Spark
    #[arg(long = "command")]
    pub is_command: bool,
    /// Record its runtime and use under this name, for `berth recommend` and --within
    #[arg(long, value_name = "NAME")]
    pub workload: Option<String>,
    #[command(flatten)]
    pub goal: GoalFlags,
    /// Have each Worker fill an instance of this type; implies --ephemeral
    #[arg(long, value_name = "TYPE", conflicts_with = "within")]
    pub fill: Option<String>,
    #[command(flatten)]
    pub flags: Flags,
}

/// `up`'s flags and spark-submit's options. Which go together depends on the kind of run.
pub struct Flags {
    pub description: Description,
    /// The long names of those of the description's flags that were given.
    pub described: Vec<String>,
    /// Long names and values.
    pub spark_options: Vec<(&'static str, Option<String>)>,
}

/// Their ids and long names.
fn description_flags() -> Vec<(String, String)> {
    let command = Description::augment_args(Command::new("up"));
    command.get_arguments().filter_map(|flag| Some((flag.get_id().to_string(), flag.get_long()?.to_owned()))).collect()
}

impl Args for Flags {
    fn augment_args(mut command: Command) -> Command {
        for (name, value, help) in SPARK_OPTIONS {
            let option = Arg::new(name)
                .long(name)
                .short((name == "verbose").then_some('v'))
                .help(help)
                .help_heading(SPARK_HEADING);
            command = command.arg(match value {
                "" => option.action(ArgAction::SetTrue),
                // As with spark-submit, the last one counts.
                _ => option.value_name(value).allow_hyphen_values(true).overrides_with(name),
            });
        }
        // Here, some can go with --file.
        command = Description::augment_args(command).mut_group("flags", |_| ArgGroup::new("flags").multiple(true));
        for (id, long) in description_flags() {
            command = command.mut_arg(id, |flag| match &*long {
                _ if SPARK_SETTINGS.contains(&&*long) => flag.help_heading(SPARK_HEADING),
                _ if CONTAINER_FLAGS.contains(&&*long) => flag.help_heading(None),
                _ => flag.help_heading(CLUSTER_HEADING),
            });
        }
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let is_given = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
        let described = description_flags().into_iter().filter(|(id, _)| is_given(id)).map(|(_, long)| long);
        let spark_options = SPARK_OPTIONS.iter().filter(|(name, ..)| is_given(name)).map(|(name, value, _)| {
            (*name, if value.is_empty() { None } else { matches.get_one::<String>(name).cloned() })
        });
        let description = Description::from_arg_matches(matches)?;
        Ok(Self { description, described: described.collect(), spark_options: spark_options.collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
