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

/// Those of order, history, revisions and shedding.
fn further_samples() -> Vec<Vec<u8>> {
    use history::{Archive, Coverage, Deed, Piece, Slot};
    use order::*;
    let cell = StoredCell { pane: -3, group: b"g\xFF", events: 300, live: true, cut: false, synopsis: &[1, 2] };
    let (bytes, place) = (Bytes::new(b"ab"), Place { rank: 1, source: 2, lane: 3, position: 4, input: 5 });
    let paces = [Pace::Behind, Pace::Flowing, Pace::Idle, Pace::Stopped, Pace::Loading, Pace::Loaded];
    let marks = paces.map(|pace| Reached { pace, progress: 1, newest: 2, promised: 3 }).to_vec();
    let (time, origin, json, headers) = (Some(1), Some((2, 3)), Some(bytes), vec![(bytes, None)]);
    let packed = Packed {
        time,
        origin,
        live: true,
        key: bytes,
        item: Bytes::new(b"c"),
        json,
        value: None,
        message_key: json,
        headers,
    };
    let standing = KeyStatus { frontier: 1, events: 2, live: true, cut: false, revision: 3, shown: true };
    let did = |room| Act::Did {
        offset: 1,
        flow: Some(Flow { before: place, until: 2, settled: 3, room, room_bytes: 4 }),
        count: 5,
    };
    let coverage = Coverage { first: vec![1], unfinished: vec![2], meaning: "{}".to_owned() };
    let exchanged = [
        Exchanged::Records(bytes),
        Exchanged::Reached { partitions: vec![1], marks: vec![(2, 3, marks[0])] },
        Exchanged::Revised(vec![Revised { id: 1, is_first: true, cell: Some(cell) }]),
        Exchanged::Thinned { panes: vec![1], factor: 2 },
    ];
    let acts = [
        Act::Base { offset: 1, passed: Passed { flowed: 2, forgotten: 3, last_result: place }, marks: vec![marks] },
        Act::Waiting(bytes),
        Act::Key { key: bytes, standing, is_due: false, state: Bytes::new(b"c") },
    ];
    let deeds = [
        Deed::Add { cell, at: 1 },
        Deed::Written { level: 1, bucket: 2, count: 3 },
        Deed::Release { level: 1, bucket: 2 },
        Deed::Cover(coverage.clone()),
        Deed::Emptied { level: 1, bucket: 2, count: 3 },
        Deed::Latest([1, 2]),
        Deed::Bucket { level: 1, bucket: 2, slots: 3, at: 4 },
        Deed::Piece { level: 1, slot: 2, is_changed: true, cell },
    ];
    let acts = acts.into_iter().chain([Room::Enough, Room::NoNewKeys, Room::None].map(did)).map(Op::Order);
    let others =
        [Op::Revise { id: 1, cell: Some(cell), at: 2 }, Op::Seal { before: 1 }, Op::Thin { pane: 1, factor: 2 }];
    let mut history = crate::Outbox::default();
    Archive::Piece(Slot { level: 1, bucket: 2, number: 3 }, Piece(cell)).send(0, &mut history);
    Archive::Coverage(coverage).send(0, &mut history);
    let ops = acts.chain(deeds.map(Op::History)).chain(others).map(|op| seal(&op));
    exchanged
        .iter()
        .map(seal)
        .chain([seal(&packed)])
        .chain(ops)
        .chain(history.iter().filter_map(|it| it.value.map(Vec::from)))
        .collect()
}

#[test]
fn version_1_is_written_as_it_was_released() {
    let hex = |bytes: &Vec<u8>| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>() + "\n";
    assert_eq!(
        [samples(), further_samples()].concat().iter().map(hex).collect::<String>(),
        include_str!("version-1.hex")
    );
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
