package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/frontend/rewrite"
	"github.com/onnxc/onnxc/internal/compile"
)

func newOptimizeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "optimize MODEL -o OUT.onnx",
		Short: "Save a simplified model as standard ONNX",
		Long: `Optimize folds constants, removes what is dead or does nothing, fuses layers and writes out
inferred shapes. The result is standard ONNX for any runtime, quantiser or accelerator.
OUT is replaced atomically, and may be MODEL.

Passes: ` + strings.Join(rewrite.Names(), ", ") + ".",
		Example: "  onnxc optimize model.onnx -o small.onnx --dim batch=1 --opset 20",
		Args:    arguments(1, 1, "one model"),
	}
	addModelFlagsFor(command, rewrite.Names())
	out := command.Flags().StringP("out", "o", "", "write the model to `FILE`")
	opset := command.Flags().Uint16("opset", 0, "raise the ai.onnx opset to `N`, so that newer operators can be fused into")
	external := command.Flags().Bool("external-data", false, "store large tensors in FILE.data, as happens anyway above 2 GiB")
	command.RunE = func(command *cobra.Command, args []string) error {
		if *out == "" {
			return usagef("optimize needs -o OUT.onnx")
		}
		options, shared, err := graphOptions(command)
		if err != nil {
			return err
		}
		options.Opset = int(*opset)
		model, err := onnx.Load(args[0])
		if err != nil {
			return err
		}
		oldOpset := model.Opsets[""]
		result, err := rewrite.Optimize(model, options)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		data, err := onnx.Save(result.Model, *out, *external || shared.External)
		if err != nil {
			return err
		}
		for _, note := range result.Notes {
			command.PrintErrln("note:", note)
		}
		return printChanges(command, result, oldOpset, *out, data)
	}
	return command
}

// graphOptions reads the shared flags, in which passes are those of the graph. shared has the rest.
func graphOptions(command *cobra.Command) (options rewrite.Options, shared compile.Options, err error) {
	given := flagsOf(command)
	disable, dump := given["disable-pass"], given["dump-ir"]
	for i, name := range slices.Concat(disable, dump) {
		if !slices.Contains(rewrite.Names(), name) && (name != "all" || i < len(disable)) {
			return options, shared, usagef("optimize has no pass %q; its passes are %s", name, strings.Join(rewrite.Names(), ", "))
		}
	}
	given["disable-pass"], given["dump-ir"] = nil, nil
	shared, err = given.options(command)
	if err != nil {
		return options, shared, err
	}
	if shared.Level == 0 {
		disable = rewrite.Names()
	}
	for _, flag := range compile.Flags {
		if flag.Effect == compile.OnCode && given[flag.Name] != nil {
			command.PrintErrf("note: --%s shapes a Go package, and is not recorded in an ONNX file\n", flag.Name)
		}
	}
	return rewrite.Options{Model: shared.Options, Disable: disable, After: func(pass string, m *onnx.Model) {
		if slices.Contains(dump, pass) || slices.Contains(dump, "all") {
			command.PrintErrf("// after %s\n%s\n", pass, m.Graph.Listing())
		}
	}}, shared, nil
}

func printChanges(command *cobra.Command, result *rewrite.Result, oldOpset int, out, data string) error {
	var text strings.Builder
	if len(result.Changes) > 0 {
		text.WriteString("pass\trewrites\tnodes before\tafter\n")
	}
	nodes := result.Before
	for _, change := range result.Changes {
		fmt.Fprintf(&text, "%s\t%d\t%d\t%d\n", change.Name, change.Rewrites, nodes, nodes-change.Removed)
		nodes -= change.Removed
	}
	if err := writeTable(command.OutOrStdout(), text.String()); err != nil {
		return err
	}
	summary := fmt.Sprintf("%s: %d nodes before, %d after", out, result.Before, result.After)
	if opset := result.Model.Opsets[""]; opset != oldOpset {
		summary += fmt.Sprintf("; opset %d, from %d", opset, oldOpset)
	}
	if data != "" {
		summary += "; weights in " + data
	}
	_, err := fmt.Fprintln(command.OutOrStdout(), summary)
	return err
}
