package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// lastRelease is the commit of the release with which the processor is compared.
const lastRelease = "c31db94"

// programs has the paths of the contenders' binaries, which are built from this checkout.
type programs struct {
	ringonce string
	// self is the benchmark's own binary, which also runs the bare contenders.
	self string
	// classPath builds the Kafka Streams program when it is first needed.
	classPath func() string
}

// command runs a program to its end, and returns its output. It ends the run if the program fails.
func (b *bench) command(name string, args ...string) []byte {
	output, err := exec.CommandContext(b.ctx, name, args...).CombinedOutput() //nolint:gosec // the benchmark's own tools
	demand(err == nil, "%s %v: %v\n%s", name, args, err, output)
	return output
}

func (b *bench) build() *programs {
	// The archives and the image are built without cgo.
	check(os.Setenv("CGO_ENABLED", cmp.Or(os.Getenv("CGO_ENABLED"), "0")))
	if os.Getenv("CGO_ENABLED") == "0" {
		log.Print("building without cgo")
	} else {
		log.Print("building with cgo, unlike a release")
	}
	p := &programs{ringonce: filepath.Join(b.dir, "ringonce"), self: must(os.Executable())}
	b.buildRingonce(p.ringonce, map[string][]byte{})
	p.classPath = sync.OnceValue(func() string {
		jars, classes := b.newDir(), b.newDir()
		b.command("mvn", "-q", "-B", "-f", "bench/streams/pom.xml", "dependency:copy-dependencies", "-DoutputDirectory="+jars)
		sources := must(filepath.Glob("bench/streams/*.java"))
		b.command("javac", append([]string{"-cp", jars + "/*", "-d", classes}, sources...)...)
		return classes + ":" + jars + "/*"
	})
	return p
}

// profilerSource is a file that the flag -profiles adds to ringonce, which has no profiler of its
// own. On SIGUSR1 it writes the profiles and then stops the process. %q stands for their directory.
const profilerSource = `package main

import (
	"fmt"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"
)

func init() {
	if len(os.Args) < 2 || os.Args[1] != "run" {
		return
	}
	create := func(kind string) *os.File {
		file, _ := os.Create(fmt.Sprint(%q, "/", os.Getpid(), ".", kind))
		return file
	}
	stopping := make(chan os.Signal, 1)
	signal.Notify(stopping, syscall.SIGUSR1)
	pprof.StartCPUProfile(create("cpu"))
	go func() {
		<-stopping
		pprof.WriteHeapProfile(create("heap"))
		pprof.StopCPUProfile()
		syscall.Kill(os.Getpid(), syscall.SIGTERM)
	}()
}`

// buildRingonce builds ringonce from this checkout, with other contents for some source files. Under
// the flag -profiles, it adds profilerSource.
func (b *bench) buildRingonce(binary string, contents map[string][]byte) {
	if b.profiles != "" {
		check(os.MkdirAll(b.profiles, 0o700))
		contents["cmd/ringonce/profiler.go"] = fmt.Appendf(nil, profilerSource, must(filepath.Abs(b.profiles)))
		b.profiled[binary] = true
	}
	overlay := struct{ Replace map[string]string }{Replace: map[string]string{}}
	for path, content := range contents {
		overlay.Replace[path] = filepath.Join(b.newDir(), filepath.Base(path))
		check(os.WriteFile(overlay.Replace[path], content, 0o600))
	}
	overlayFile := filepath.Join(b.newDir(), "overlay.json")
	check(os.WriteFile(overlayFile, must(json.Marshal(overlay)), 0o600))
	b.command("go", "build", "-o", binary, "-overlay", overlayFile, "./cmd/ringonce")
}

// buildLastRelease builds ringonce from Git's history. It reports false if this clone lacks the commit.
func (b *bench) buildLastRelease() (binary string, isBuilt bool) {
	if exec.CommandContext(b.ctx, "git", "cat-file", "-e", lastRelease).Run() != nil {
		log.Printf("this clone lacks the commit %s, so that release is left out; 'git fetch --unshallow' gets it", lastRelease)
		return "", false
	}
	log.Print("building the release ", lastRelease)
	dir := b.newDir()
	archive := filepath.Join(dir, "source.tar")
	b.command("git", "archive", "--output", archive, lastRelease)
	b.command("tar", "-x", "-f", archive, "-C", dir)
	b.command("go", "build", "-C", dir, "-o", "ringonce", "./cmd/ringonce")
	return filepath.Join(dir, "ringonce"), true
}
