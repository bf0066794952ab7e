package main

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// standInVariable names a folder whose files are taken in place of downloads. Their paths are those in the zoo.
const standInVariable = "ONNXC_ZOO_DOWNLOADS"

//go:embed downloads.txt
var downloadList string

// download is a row of downloads.txt.
type download struct {
	path, sha256 string
	sources      []string
}

func downloads() (all []download) {
	for _, row := range rows(downloadList) {
		all = append(all, download{row[0], row[1], row[2:]})
	}
	return all
}

func (z *zoo) downloadAll(ctx context.Context, standIn string) error {
	if _, err := os.ReadDir(standIn); standIn != "" && err != nil {
		return fmt.Errorf("%s: %w", standInVariable, err)
	}
	for _, d := range downloads() {
		if err := z.download(ctx, d, standIn); err != nil {
			return err
		}
	}
	return nil
}

// download leaves a file that is already right. So one that was half written is fetched again.
func (z *zoo) download(ctx context.Context, d download, standIn string) error {
	target := z.path(d.path)
	if data, err := os.ReadFile(target); err == nil && d.check(data) == nil {
		return nil
	}
	data, err := d.get(ctx, standIn)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	return os.WriteFile(target, data, 0o666)
}

func (d download) check(data []byte) error {
	if got := fmt.Sprintf("%x", sha256.Sum256(data)); got != d.sha256 {
		return fmt.Errorf("its %d bytes have the SHA-256 %s, and zoo/downloads.txt wants %s", len(data), got, d.sha256)
	}
	return nil
}

func (d download) get(ctx context.Context, standIn string) ([]byte, error) {
	if standIn != "" {
		path := filepath.Join(standIn, d.path)
		if data, err := os.ReadFile(path); err == nil {
			if err := d.check(data); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			return data, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	log.Print("downloading ", d.path)
	var failures []error
	for _, source := range d.sources {
		data, err := fetch(ctx, source)
		if err == nil {
			err = d.check(data)
		}
		if err == nil {
			return data, nil
		}
		failures = append(failures, fmt.Errorf("%s: %w", source, err))
	}
	return nil, fmt.Errorf("%w\nto do without this download, put the file at $%s/%s", errors.Join(failures...), standInVariable, d.path)
}

func fetch(ctx context.Context, source string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	if rest, ok := strings.CutPrefix(source, "npm:"); ok {
		pkg, path, _ := strings.Cut(rest, ":")
		return fetchFromNPM(ctx, pkg, path)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	const mostBytes = 1 << 28 // several times the largest file
	return io.ReadAll(io.LimitReader(response.Body, mostBytes))
}

// fetchFromNPM goes through npm itself, which knows the user's registry.
func fetchFromNPM(ctx context.Context, pkg, path string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "onnxc-zoo-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := execute(ctx, "npm", "pack", "--ignore-scripts", "--pack-destination", dir, pkg); err != nil {
		return nil, err
	}
	archives, err := filepath.Glob(filepath.Join(dir, "*.tgz"))
	if err != nil || len(archives) != 1 {
		return nil, errors.Join(errors.New("npm pack did not write one archive"), err)
	}
	if err := execute(ctx, "tar", "-xzf", archives[0], "-C", dir, "package/"+path); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, "package", path))
}
