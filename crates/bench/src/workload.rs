//! Takes the workload on standard input through the library, and prints the seconds that each step took.
//! `benchmarks/run` feeds it.

use std::error::Error;
use std::time::Instant;

use callgate_embed::Gate;
use callgate_embed::adapter::Call;
use serde_json::Value;

#[derive(serde::Deserialize)]
struct Workload {
    request: String,
    tools: Vec<Value>,
    /// Each with its tool, arguments and result.
    steps: Vec<(String, Value, Value)>,
}

pub fn run() -> Result<(), Box<dyn Error>> {
    let Workload { request, tools, steps } = serde_json::from_str(&std::io::read_to_string(std::io::stdin())?)?;
    let gate = Gate::builder().open()?;
    let (server, chat) = (gate.server(Gate::SERVER), gate.conversation());
    tools.into_iter().for_each(|tool| server.define(tool));
    chat.user_says(&request)?;
    for (tool, arguments, result) in steps {
        let (call, result, started) = (Call::new(&tool, arguments), [result], Instant::now());
        chat.decide(&server, &call)?.finish(&result, false)?;
        println!("{}", started.elapsed().as_secs_f64());
    }
    Ok(())
}
