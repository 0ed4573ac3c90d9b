// The Rust twin of planted.c.
use std::io::{Read, Write};

struct Node {
    term: u64,
}

impl Node {
    // INSTRUMENT_FUNC
    #[inline(never)]
    fn become_leader(&mut self) {
        self.term += 1;
        print!("!");
    }
}

fn main() {
    let mut node = Node { term: 0 };
    for command in std::io::stdin().bytes().map(Result::unwrap) {
        if command == b'l' {
            node.become_leader();
        } else if command == b's' {
            // INSTRUMENT_BB
            eprintln!("took snapshot {}", node.term);
        } else if command == b'a' {
            assert!(node.term > 100, "term is too low");
        }
        print!("{}", command as char);
        std::io::stdout().flush().unwrap();
    }
}
