//! The bytes of each stored type. If one of these changes, state that a release stored no longer opens.

use serde_bytes::Bytes;

use super::*;

fn samples() -> Vec<Vec<u8>> {
    let cell = StoredCell { pane: -3, group: b"g\xFF", events: 300, live: true, cut: false, synopsis: &[1, 2] };
    let (group, marks) = (Bytes::new(b"g\xFF"), vec![Mark { source: 1, partition: 2, pane: 3 }]);
    let bookmark = Bookmark {
        offset: 1,
        marks: vec![vec![2, i64::MIN]],
        uptime: 3,
        gap_before: Some(4),
        drain_wanted: Some(5),
        drained: None,
        supplements: 6,
    };
    let manifest = Manifest {
        meaning: "{}".to_owned(),
        shards: 2,
        exchange_id: 7,
        backlogs: vec![Backlog { topic_id: 6, skipped: true, ends: vec![8] }],
    };
    vec![
        seal(&Exchanged::Cells(vec![cell])),
        seal(&Exchanged::Progress { partitions: vec![4, 5], marks }),
        seal(&Exchanged::Gap { before: 9, partitions: vec![4] }),
        seal(&Exchanged::Drain),
        seal(&Op::Add { cell, at: 1 }),
        seal(&Op::Cut { pane: 1, group: Some(group) }),
        seal(&Op::Start { window: 1, closed: true, all_due: false, at: 2 }),
        seal(&Op::Published { window: 1, group, revision: 2, shown: true }),
        seal(&Op::Due { window: 1, group }),
        seal(&Op::Evict { windows: 1..=2 }),
        seal(&Op::Expire { group }),
        seal(&Entry::Manifest(manifest)),
        seal(&Entry::Position(1, 2, Position { topic_id: 3, offset: 4, pane: 5, idle: true })),
        seal(&Entry::Head(1, Head { bookmark, chunks: Chunks { epoch: 2, count: 3, bytes: 4 }, memory_bytes: 5 })),
    ]
}

#[test]
fn version_1_is_written_as_it_was_released() {
    let hex = |bytes: &Vec<u8>| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>() + "\n";
    assert_eq!(samples().iter().map(hex).collect::<String>(), include_str!("version-1.hex"));
}

#[test]
fn any_flipped_bit_or_lost_end_is_refused() {
    for sealed in samples() {
        assert_eq!(unseal(Some(&sealed)), Ok(()));
        for bit in 0..sealed.len() * 8 {
            let mut damaged = sealed.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(unseal::<()>(Some(&damaged)).is_err());
            assert!(unseal::<()>(Some(&sealed[..bit / 8])).is_err());
        }
    }
}

#[test]
fn a_later_version_is_told_from_damage() {
    assert_eq!(unseal::<()>(Some(&[MAGIC, VERSION + 1, 0, 0, 0, 0])), Err(Unreadable::Newer(VERSION + 1)));
}
