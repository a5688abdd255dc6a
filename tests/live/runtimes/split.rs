// split compute|sleep SECONDS: spends 60, 30 and 10% of that time in three functions.
use std::time::{Duration, Instant};

#[inline(always)]
fn spend(parts: u64, sleeps: bool, mut value: u64) -> u64 {
    if sleeps {
        std::thread::sleep(Duration::from_millis(2 * parts));
        return value + parts;
    }
    for i in 0..100000 * parts {
        value = value.wrapping_mul(31).wrapping_add(i) ^ (value >> 7);
    }
    value
}

#[inline(never)]
fn sixty(sleeps: bool, value: u64) -> u64 {
    spend(6, sleeps, value)
}

#[inline(never)]
fn thirty(sleeps: bool, value: u64) -> u64 {
    spend(3, sleeps, value)
}

#[inline(never)]
fn ten(sleeps: bool, value: u64) -> u64 {
    spend(1, sleeps, value)
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let sleeps = arguments[1] == "sleep";
    let start = Instant::now();
    let mut value = 1;
    println!("ready");
    while start.elapsed().as_secs_f64() < arguments[2].parse().unwrap() {
        value = ten(sleeps, thirty(sleeps, sixty(sleeps, value)));
    }
    println!("{}", value);
}
