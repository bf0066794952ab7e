package portable

import (
	"bytes"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
)

// Tidy formats a file of translated kernels as a person would write it: without needless
// parentheses, and with x += y for x = x + y.
func Tidy(source []byte) ([]byte, error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "", source, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.BlockStmt:
			for i := range n.List {
				n.List[i] = shortened(n.List[i])
			}
		case *ast.ForStmt:
			n.Post = shortened(n.Post)
		case *ast.ReturnStmt:
			stripAll(n.Results)
		case *ast.CallExpr:
			stripAll(n.Args)
		case *ast.BinaryExpr:
			n.X, n.Y = stripped(n.X, n.Op.Precedence()), stripped(n.Y, n.Op.Precedence()+1)
		case *ast.UnaryExpr:
			n.X = stripped(n.X, token.UnaryPrec)
		case *ast.IfStmt:
			n.Cond = ast.Unparen(n.Cond)
		}
		return true
	})
	var tidied bytes.Buffer
	err = format.Node(&tidied, positions, file)
	return tidied.Bytes(), err
}

func stripAll(list []ast.Expr) {
	for i, x := range list {
		list[i] = ast.Unparen(x)
	}
}

// stripped returns x without parentheses, unless it binds less tightly than a precedence.
func stripped(x ast.Expr, precedence int) ast.Expr {
	inner := ast.Unparen(x)
	if binary, ok := inner.(*ast.BinaryExpr); ok && inner != x && binary.Op.Precedence() < precedence {
		return &ast.ParenExpr{Lparen: x.Pos(), X: inner, Rparen: x.End() - 1}
	}
	return inner
}

var compoundAssignments = map[token.Token]token.Token{token.ADD: token.ADD_ASSIGN, token.SUB: token.SUB_ASSIGN, token.MUL: token.MUL_ASSIGN}

// shortened returns a statement in its shortest form.
func shortened(statement ast.Stmt) ast.Stmt {
	assignment, ok := statement.(*ast.AssignStmt)
	if !ok {
		return statement
	}
	stripAll(assignment.Rhs)
	variable, ok := assignment.Lhs[0].(*ast.Ident)
	if !ok || len(assignment.Lhs) > 1 {
		return statement
	}
	if value, ok := assignment.Rhs[0].(*ast.BinaryExpr); ok && assignment.Tok == token.ASSIGN && compoundAssignments[value.Op] != token.ILLEGAL {
		if left, ok := value.X.(*ast.Ident); ok && left.Name == variable.Name {
			assignment.Tok, assignment.Rhs[0] = compoundAssignments[value.Op], ast.Unparen(value.Y)
		}
	}
	change, step := token.INC, assignment.Rhs[0]
	if negated, ok := step.(*ast.UnaryExpr); ok && negated.Op == token.SUB {
		change, step = token.DEC, negated.X
	}
	if literal, ok := step.(*ast.BasicLit); ok && assignment.Tok == token.ADD_ASSIGN && literal.Value == "1" {
		return &ast.IncDecStmt{X: variable, TokPos: assignment.TokPos, Tok: change}
	}
	return statement
}
