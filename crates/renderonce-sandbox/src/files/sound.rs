//! A sound: half a second of one quiet tone, as a WAV file.

const SAMPLES_A_SECOND: u32 = 8000;

/// Any `pitch` gives a tone from 200 to 455 Hz. `label` has an even length, as a chunk must.
pub(super) fn make(pitch: u8, label: &str) -> Vec<u8> {
    let hertz = 200 + u32::from(pitch);
    let square_wave = |at: u32| [120, 136][(2 * at * hertz / SAMPLES_A_SECOND % 2) as usize];
    let samples: Vec<u8> = (0..SAMPLES_A_SECOND / 2).map(square_wave).collect();
    // Uncompressed with one channel, the samples and the bytes a second, and one byte a sample.
    let rate = SAMPLES_A_SECOND.to_le_bytes();
    let format = [[1, 0, 1, 0], rate, rate, [1, 0, 8, 0]];
    let chunks = [
        b"WAVE".to_vec(),
        chunk(b"fmt ", format.as_flattened()),
        chunk(b"JUNK", label.as_bytes()),
        chunk(b"data", &samples),
    ];
    chunk(b"RIFF", &chunks.concat())
}

fn chunk(name: &[u8; 4], content: &[u8]) -> Vec<u8> {
    [name, &(content.len() as u32).to_le_bytes(), content].concat()
}
