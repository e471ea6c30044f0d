package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// programs are the contenders, built from this checkout.
type programs struct {
	ringonce, self string
	// classPath builds the Kafka Streams program when it is first needed.
	classPath func() string
}

func (b *bench) command(name string, args ...string) []byte {
	output, err := exec.CommandContext(b.ctx, name, args...).CombinedOutput() //nolint:gosec // its own tools
	demand(err == nil, "%s %v: %v\n%s", name, args, err, output)
	return output
}

func (b *bench) build() *programs {
	log.Print("building")
	p := &programs{ringonce: filepath.Join(b.dir, "ringonce"), self: must(os.Executable())}
	build := []string{"build", "-o", p.ringonce}
	if b.profiles != "" {
		build = append(build, "-overlay", b.profiler())
	}
	b.command("go", append(build, "./cmd/ringonce")...)
	p.classPath = sync.OnceValue(func() string {
		jars, classes := b.newDir(), b.newDir()
		b.command("mvn", "-q", "-B", "-f", "bench/streams/pom.xml", "dependency:copy-dependencies", "-DoutputDirectory="+jars)
		b.command("javac", append([]string{"-cp", jars + "/*", "-d", classes}, must(filepath.Glob("bench/streams/*.java"))...)...)
		return classes + ":" + jars + "/*"
	})
	return p
}

// profilerSource is added to the binary, which has no hook of its own. At SIGUSR1 it writes the profiles, and then stops.
const profilerSource = `package main

import ("fmt"; "os"; "os/signal"; "runtime/pprof"; "syscall")

func init() {
	create := func(kind string) *os.File { file, _ := os.Create(fmt.Sprint(%q, "/", os.Getpid(), ".", kind)); return file }
	stopping := make(chan os.Signal, 1)
	if len(os.Args) < 2 || os.Args[1] != "run" { return }
	signal.Notify(stopping, syscall.SIGUSR1)
	pprof.StartCPUProfile(create("cpu"))
	go func() { <-stopping; pprof.WriteHeapProfile(create("heap")); pprof.StopCPUProfile(); syscall.Kill(os.Getpid(), syscall.SIGTERM) }()
}`

// profiler returns an overlay for go build.
func (b *bench) profiler() string {
	check(os.MkdirAll(b.profiles, 0o700))
	source, overlay := filepath.Join(b.dir, "profiler.go"), filepath.Join(b.dir, "overlay.json")
	check(os.WriteFile(source, fmt.Appendf(nil, profilerSource, must(filepath.Abs(b.profiles))), 0o600))
	replace := struct{ Replace map[string]string }{map[string]string{"cmd/ringonce/profiler.go": source}}
	check(os.WriteFile(overlay, must(json.Marshal(replace)), 0o600))
	return overlay
}
