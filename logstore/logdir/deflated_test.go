package logdir

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"
)

func TestSplicingGivesTheFileWhateverThePartsAre(t *testing.T) {
	path, ctx := filepath.Join(t.TempDir(), "plain"), t.Context()
	rapid.Check(t, func(t *rapid.T) {
		plain := rapid.SliceOfN(rapid.ByteRange('a', 'd'), 1, 500).Draw(t, "plain")
		var parts []Deflated
		for range rapid.IntRange(0, 5).Draw(t, "parts") {
			from := rapid.IntRange(0, len(plain)-1).Draw(t, "from")
			content := bytes.Clone(plain[from:rapid.IntRange(from+1, len(plain)).Draw(t, "to")])
			fault := rapid.SampledFrom([]string{"", "", "another file's", "too long", "unreadable"}).Draw(t, "fault")
			switch fault {
			case "another file's":
				content[0] = 'x'
			case "too long":
				content = append(content, plain...)
			}
			var blocks bytes.Buffer
			deflater, _ := flate.NewWriter(&blocks, 1)
			_, _ = deflater.Write(content)
			_ = deflater.Flush()
			size := int64(blocks.Len())
			if fault == "unreadable" {
				blocks.Truncate(1)
			}
			parts = append(parts, Deflated{
				Offset: int64(from), Length: int64(len(content)), Checksum: crc32.ChecksumIEEE(content),
				Blocks: io.NewSectionReader(bytes.NewReader(blocks.Bytes()), 0, size),
			})
		}
		if err := os.WriteFile(path, plain, 0o600); err != nil {
			t.Fatal(err)
		}
		source, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer source.Close()

		var packed bytes.Buffer
		if err := splice(ctx, &packed, source, int64(len(plain)), 1, parts); err != nil || !bytes.HasPrefix(packed.Bytes(), memberHeader) {
			t.Fatal(packed.Bytes(), err)
		}
		unpacked, err := gzip.NewReader(&packed)
		if err != nil {
			t.Fatal(err)
		}
		unpacked.Multistream(false)
		if got, err := io.ReadAll(unpacked); err != nil || !bytes.Equal(got, plain) || packed.Len() > 0 {
			t.Fatalf("%q, %v", got, err)
		}
	})
}
