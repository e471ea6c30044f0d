package client

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

// Saved is an operation whose outcome has not been handed over. Store all of it, as JSON.
type Saved struct {
	Request
	// KeyIsOurs says that [Client.Do] made the key.
	KeyIsOurs bool `json:"key_is_ours,omitempty"`
	// ID is set once ringonce is known to have it.
	ID string `json:"operation_id,omitempty"`
	// ExpiresAt is when it may no longer be sent.
	ExpiresAt time.Time `json:"expires_at"`
}

// Name tells it from any other, and is safe as a file's name.
func (s *Saved) Name() string {
	request, _ := json.Marshal(s.Request) // its arguments were checked, and come out without spaces
	return fmt.Sprintf("%x", sha256.Sum256(request))
}

// Store keeps unfinished operations across restarts. It must be safe for concurrent use.
type Store interface {
	// Save returns once it is durable, in place of any with its Name.
	Save(Saved) error
	// Delete passes over one that is not there.
	Delete(Saved) error
	// List may return some together with an error.
	List() ([]Saved, error)
}

// Dir is a [Store] with a file for each operation, which only its owner can read. The directory is made when it is needed.
type Dir string

const extension = ".json"

func defaultStore(token string) (Store, error) {
	root, err := os.UserConfigDir()
	if err != nil {
		return nil, fmt.Errorf("%w; set Options.Store", err)
	}
	sum := sha256.Sum256([]byte(token))
	return Dir(filepath.Join(root, "ringonce", "operations", fmt.Sprintf("%x", sum[:8]))), nil
}

func (d Dir) pathOf(saved *Saved) string { return filepath.Join(string(d), saved.Name()+extension) }

// Save implements [Store]. A crash leaves the old file or the new.
func (d Dir) Save(saved Saved) error {
	text, err := json.Marshal(saved)
	if err = cmp.Or(err, os.MkdirAll(string(d), 0o700)); err != nil {
		return err
	}
	file, err := os.CreateTemp(string(d), "partial-")
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), d.pathOf(&saved))
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return d.sync()
}

func (d Dir) sync() error {
	if runtime.GOOS == "windows" {
		return nil // which can't sync a directory
	}
	dir, err := os.Open(string(d))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Delete implements [Store].
func (d Dir) Delete(saved Saved) error {
	if err := os.Remove(d.pathOf(&saved)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// List implements [Store]. It leaves a file that it can't read where it is, and names it.
func (d Dir) List() (all []Saved, err error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		path := filepath.Join(string(d), entry.Name())
		if filepath.Ext(path) != extension {
			continue
		}
		var saved Saved
		text, readErr := os.ReadFile(filepath.Clean(path))
		switch readErr = cmp.Or(readErr, json.Unmarshal(text, &saved)); {
		case errors.Is(readErr, fs.ErrNotExist): // it has just finished
		case readErr != nil:
			err = errors.Join(err, fmt.Errorf("read the saved operation %s: %w", path, readErr))
		case d.pathOf(&saved) != path:
			err = errors.Join(err, fmt.Errorf("%s is not a saved operation, or has been edited", path))
		default:
			all = append(all, saved)
		}
	}
	return all, err
}
